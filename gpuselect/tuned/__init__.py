"""Linear models that choose their own penalty: thin shells over the search."""
