"""The MAVLink connection: it turns the autopilot's messages into a `Vehicle`, and commands into messages."""
