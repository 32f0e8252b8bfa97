"""`jink biomotion`: its commands, and the files that they read and write. The model is models/biomotion."""
