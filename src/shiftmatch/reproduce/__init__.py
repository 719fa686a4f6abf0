"""The comparison of Cao, Long and Wang (2018), behind ``shiftmatch reproduce``."""
