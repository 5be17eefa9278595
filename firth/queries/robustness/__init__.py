"""Robustness of text scores to changes of inflection (Morpheus: Tan et al. 2020)."""
