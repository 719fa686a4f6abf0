"""From the columns of tables to the features that an estimator takes.

``kinds`` says what a column holds. ``numeric``, ``categories``, ``text`` and ``vectors`` each fit
and encode one kind, ``encoding`` joins them, and ``watch`` says how a file differs from the fit.
"""
