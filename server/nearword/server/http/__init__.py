"""JSON over HTTP, and the explorer's files. The queries follow from `methods.py` and the .proto."""
