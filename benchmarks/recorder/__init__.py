"""What the recorder and the live view cost the loop."""
