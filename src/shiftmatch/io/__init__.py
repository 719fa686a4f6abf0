"""Users' files. Only ``save`` and ``load`` are public.

``reading`` gives a ``Table`` through one of ``formats``; ``inputs`` matches several tables up and
``features`` encodes them; ``outputs`` writes predictions; ``model_*`` are the model files.
"""
