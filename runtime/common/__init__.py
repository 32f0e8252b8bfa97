"""Plumbing that every subject shares: files, CSV, video, console output, signals and the backend."""
