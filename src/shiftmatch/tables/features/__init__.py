"""From the columns of tables to the features that an estimator takes."""
