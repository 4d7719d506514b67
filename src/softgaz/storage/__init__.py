"""Stored formats, checksums and atomic writes."""
