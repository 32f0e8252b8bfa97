"""Seeded stereo scenes with exact ground truth, and the renderer that draws them. Start at `scene.py`."""
