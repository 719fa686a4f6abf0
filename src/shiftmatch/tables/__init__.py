"""Users' tables: reading, encoding, comparing and writing them. docs/architecture.md has a map."""
