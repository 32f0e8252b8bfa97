"""Calibration files as people have them, each format read into one model."""
