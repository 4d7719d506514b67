"""Errors, logging, progress bars, caches and locks."""
