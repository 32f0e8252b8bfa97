"""What `score mono`, `score clusters` and `bench mono` measure."""
