"""Text to tag: plain files, tables of documents, and corpora."""
