"""The clips that the network is trained and scored on: simulated, or a user's own."""
