"""Alignment: publishing a rotated copy of a version in the vector space of another."""
