"""Footage to train the network on, its score and its speed."""
