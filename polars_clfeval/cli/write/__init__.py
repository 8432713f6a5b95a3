"""A result becomes text or a file."""
