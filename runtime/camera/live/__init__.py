"""Live cameras: a driver for each kind, a capture thread for each camera, and their frames paired by time."""
