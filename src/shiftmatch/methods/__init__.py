"""Single adapters around any estimator: KMM, TCA, TJM and LSSA."""
