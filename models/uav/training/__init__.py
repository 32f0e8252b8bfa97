"""Synthetic training images for the spotter, and the fitting of its forests to them."""
