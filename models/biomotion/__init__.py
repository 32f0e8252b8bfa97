"""A model of biological-motion perception: tells from a point-light figure which way a ball will go."""
