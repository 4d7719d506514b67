"""Training: from files to datasets, to examples, to a list of stages, to a model."""
