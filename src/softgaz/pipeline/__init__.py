"""Batch tagging: read, tokenize, predict, override, link and write."""
