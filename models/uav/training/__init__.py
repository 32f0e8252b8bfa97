"""Making pictures with drones in known places, and fitting forests to them."""
