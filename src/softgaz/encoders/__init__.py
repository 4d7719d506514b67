"""Token vectors from a frozen transformer: its files, its two runtimes, and a cache."""
