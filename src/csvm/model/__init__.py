"""Fitted models: rows to scores, and scores to labels and probabilities."""
