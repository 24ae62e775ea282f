"""HTTP/1.1: Connect, JSON and the explorer's files. The queries follow from `methods.py`."""
