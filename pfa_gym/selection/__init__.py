"""Which predictable directions an agent gets."""
