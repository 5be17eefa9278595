"""Top-k search over a version's vectors. FAISS is imported lazily, because it must not share a process with torch."""
