"""Opening stored formats 1 and 2, so that they give the same tags as when they were written."""
