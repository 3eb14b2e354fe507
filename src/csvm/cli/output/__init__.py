"""What the commands write: predictions, result lines and warnings about new rows."""
