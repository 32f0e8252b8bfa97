"""The classifier that tells a threat's track from a false one, with its training."""
