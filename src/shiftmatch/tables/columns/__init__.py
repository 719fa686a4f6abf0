"""One small class for each kind of column. ``kinds`` infers the kind; ``fitting`` lists them."""
