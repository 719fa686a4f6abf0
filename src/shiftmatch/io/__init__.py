"""Tables in, predictions out, and model files. Only ``save`` and ``load`` are public."""
