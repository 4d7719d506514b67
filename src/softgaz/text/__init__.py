"""From strings to tokens and lookup keys."""
