"""Closed-loop trials, in which jink flies the simulated copter through a scene; their scoring; the demo."""
