"""The reader of delimited text. No other package detects delimiters, quoting or headers.

`tables` loads a whole file or a sample, and `streaming` streams a file whose header has a known column. Both take
decoded lines. `vectors` reads the undecoded lines of vector files. Ambiguous input raises `FormatError` with the line
number, the cause and the remedy.
"""
