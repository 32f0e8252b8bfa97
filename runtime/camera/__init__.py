"""Where frames come from, and the geometry of the cameras that took them."""
