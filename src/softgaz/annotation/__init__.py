"""Helping annotators: which sentences to annotate, and which annotations to review."""
