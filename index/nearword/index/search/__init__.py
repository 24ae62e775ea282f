"""The ways to rank rows, and the choice between them."""
