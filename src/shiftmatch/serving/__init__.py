"""From a fitted model to a service: a plain copy of it, and reasons for its answers."""
