"""The autopilot link, and the supervisor that alone may move the aircraft."""
