"""Metadata about a store's models: descriptions, audit records and redaction."""
