"""One weighted vote of calibrated members, for classes and for quantities."""
