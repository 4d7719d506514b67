"""Entity linking: from a tagged mention to an entry of the KB."""
