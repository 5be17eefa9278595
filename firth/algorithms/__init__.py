"""Inference for each kind of model: the code that answers queries from a version's arrays.

`firth.core.algorithm_registry` imports a module of this package when a version first needs it. The trainer imports
the parts that training and inference must share, such as array names and weighting formulas.
"""
