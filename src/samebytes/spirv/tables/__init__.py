"""Generated tables. They are data, and so are not compiled."""
