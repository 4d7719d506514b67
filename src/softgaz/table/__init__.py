"""The entity table: counting a collection's mentions, merging their names, and user corrections."""
