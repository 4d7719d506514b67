"""Files of names: pairs, name lists, KBs and candidates."""
