"""Spotting other drones, and learning to."""
