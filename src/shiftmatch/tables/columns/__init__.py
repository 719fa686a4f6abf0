"""One small class for each kind of column. ``kinds`` lists them, and tells them apart."""
