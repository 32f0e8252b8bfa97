"""Measurements of speed and detection, beside peers."""
