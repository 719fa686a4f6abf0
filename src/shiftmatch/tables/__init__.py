"""Users' tables: reading, encoding, comparing and writing them.

``reading`` gives a ``Table`` through one of ``formats``; ``inputs`` matches several tables up and
``features`` encodes them, with ``scaler``; ``shift`` compares them; ``outputs`` writes predictions.
"""
