"""Model storage: versions, manifests, aliases, object storage and other tools' file formats.

The on-disk format is specified in docs/store-format.md.
"""
