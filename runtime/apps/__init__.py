"""The side products, each with its own commands."""
