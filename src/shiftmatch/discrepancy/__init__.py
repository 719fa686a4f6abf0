"""How far apart two samples are, and the weights that bring them together."""
