"""Frames from files and live cameras, the cameras' calibration, and the checks on their health."""
