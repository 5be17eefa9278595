"""Other services' embedding and rerank protocols, with one module for each."""
