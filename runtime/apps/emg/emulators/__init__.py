"""Both devices on pseudo-terminals, for `--sim` and the tests."""
