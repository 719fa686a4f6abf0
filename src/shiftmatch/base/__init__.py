"""What every estimator stands on: which rows are which, checks, and operations on rows."""
