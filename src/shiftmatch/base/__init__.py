"""What every estimator stands on: which rows are which, checks, rows, and the one wrapper."""
