"""The kinds of member. Each file has a learner, and the predictor that it fits."""
