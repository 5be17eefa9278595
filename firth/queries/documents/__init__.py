"""Queries on the documents of `tfidf`, `lsa` and `doc2vec` models."""
