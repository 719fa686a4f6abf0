"""Users' tables: reading, encoding, comparing and writing them.

``reading`` gives a ``Table`` through one of ``formats``. ``inputs`` matches several tables up, and
``features`` encodes them, with ``scaler``; ``labels`` reads what they are to predict. ``encoder``
and ``comparison`` are the public faces of these, and ``outputs`` writes predictions.
"""
