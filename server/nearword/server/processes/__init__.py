"""The processes of a server: starting, supervising and stopping them, and giving them indexes."""
