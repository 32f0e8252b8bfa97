"""A simulated copter, and an autopilot that behaves like ArduCopter or PX4 over MAVLink."""
