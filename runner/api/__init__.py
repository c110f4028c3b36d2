"""The two classes of the Python API. Each method loads what it needs, for a quick start."""
