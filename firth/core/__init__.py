"""An opened version, word lookup, and the base types of requests and responses."""
