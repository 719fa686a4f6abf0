"""Single adapters around any estimator, and the baselines KMM, TCA, TJM and LSSA."""
