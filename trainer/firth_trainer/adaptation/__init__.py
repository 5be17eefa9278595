"""Tunes a static text model's token vectors on a collection's text, and on its (query, record) pairs.

`firth index` runs this package in a child process, so its own process never loads torch beside FAISS.
"""
