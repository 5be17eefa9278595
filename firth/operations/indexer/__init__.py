"""Creates and updates collections: `firth.index`."""
