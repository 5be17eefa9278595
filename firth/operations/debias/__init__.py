"""Debiasing: hard, soft, INLP and LEACE."""
