"""Files for setting up an aircraft."""
