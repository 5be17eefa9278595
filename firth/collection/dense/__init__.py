"""The dense index of one segment, which finds the passages nearest to a vector.

`builder.py` stores each passage's 4-bit product quantisation code (`quantizer.py`) and k-means cluster. `scanners.py`
packs those codes for FAISS FastScan, and `index.py` selects a scan and rescores its candidates from the stored vectors.
"""
