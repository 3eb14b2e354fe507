"""What a fitted model rests on and how well it does, for the estimators and the commands."""
