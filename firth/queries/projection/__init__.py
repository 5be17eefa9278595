"""Two-dimensional maps of words, by PCA or t-SNE."""
