"""The Distribution Matching Machine (Cao, Long and Wang, 2018)."""
