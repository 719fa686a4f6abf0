"""The facts that the command prints, and the HTML report of a fit."""
