"""Constants shared by the corpus encoder and the kernels."""

LINE_BREAK = -1  # the token id that ends each line of the encoded corpus
