"""The UAV spotter: detects and tracks other drones in a camera's frames."""
