"""Keeps a version's results independent of the installed stemmer, lemmatiser, segmenter and Unicode tables."""
