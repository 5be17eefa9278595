"""Reads the corpus formats that training and indexing share."""
