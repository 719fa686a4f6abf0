"""Whether tables differ, and in which columns."""
