"""What follows from an estimate: covariances, predictions, and which rows are outside."""
