"""Annotated corpora, one format per module."""
