"""Support vector machines with a weight for each row."""
