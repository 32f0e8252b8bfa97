"""A long flight, to see that nothing grows."""
