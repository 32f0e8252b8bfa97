"""Flying a list of waypoints: the files, the orders, the progress and the steering."""
