"""`AdaptedClassifier` and `AdaptedRegressor`. docs/adapted.md states them."""
