"""Rendered scenes with exact truth, and a copter to fly through them."""
