"""Parsing and writing users' files, one format per module."""
