"""From free text to words, vectors and spelling suggestions."""
