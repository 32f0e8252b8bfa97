"""From frames to a threat and the way out of it."""
