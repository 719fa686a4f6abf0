"""One reader for each file format. ``tables.io.reading`` chooses among them."""
