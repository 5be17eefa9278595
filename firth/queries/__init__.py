"""Queries on a model: the registry, the typed methods, and one subpackage per family of queries.

To add a query, write its request and response in the family's `schemas.py`, decorate its handler with
`registry.register_query`, and add a method to `methods.QueryMethods`. The HTTP route follows from the decorator.
"""
