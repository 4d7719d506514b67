"""The calibrated retriever, and name-part features."""
