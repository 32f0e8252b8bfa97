"""Dehazing pictures, folders and videos."""
