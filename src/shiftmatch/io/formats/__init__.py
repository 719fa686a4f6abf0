"""One reader for each file format. ``io.reading`` chooses among them."""
