"""The commands' output, for people and for other tools."""
