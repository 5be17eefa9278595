"""The lexical index of one segment, and the text analysis that it shares with queries."""
