"""What held-out scores add to a model: class probabilities, and a regression's intervals."""
