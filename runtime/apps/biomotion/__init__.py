"""The files that the biological-motion observer reads and draws."""
