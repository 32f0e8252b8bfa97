"""`jink hil`, the hardware-in-the-loop test: real cameras and link, with a simulated autopilot."""
