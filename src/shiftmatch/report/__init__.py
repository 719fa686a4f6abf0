"""The facts that the command prints, and the HTML report of a fit. None of it is public."""
