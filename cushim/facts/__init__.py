"""What is true of one call, gathered lazily and at most once."""
