"""What the commands do with files, apart from parsing their arguments and printing."""
