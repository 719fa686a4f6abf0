"""Model files.

``file`` saves and loads; ``values`` turns a model into JSON and arrays, which ``archive`` holds;
``schema`` says what may be stored, and ``checks`` holds a model to that.
"""
