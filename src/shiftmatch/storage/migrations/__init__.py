"""All that is known of older model files. docs/model-files.md says how their models differ.

A stored object is upgraded as it is read, after the objects that it holds. So an upgrade gets
today's classes in its fields. What it returns is checked like anything else that was read.
"""
