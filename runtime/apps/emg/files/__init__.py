"""EMG recordings: reading them, and making them with a user."""
