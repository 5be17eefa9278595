"""General-purpose helpers: files, threads, caching, progress reporting and statistics."""
