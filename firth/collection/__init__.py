"""Collections: records with their vectors, lexical index and filterable fields."""
