"""The Distribution Matching Machine. docs/method.md states it."""
