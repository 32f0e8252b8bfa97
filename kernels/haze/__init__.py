"""Dehazing: jink's method (`plan`, `veil`, `restore`), and the published `retina` and `dark_channel`."""
