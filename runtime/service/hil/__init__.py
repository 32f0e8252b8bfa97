"""The bench test: real cameras and a real link, with setpoints going to a simulated autopilot."""
