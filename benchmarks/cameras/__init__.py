"""What a camera's flaws cost the reflex."""
