"""From evidence to a threat. Compiled, and always on the host, whichever backend found the evidence."""
