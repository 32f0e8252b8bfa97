"""`jink doctor`: what is wrong with this board and its set-up, and how to fix it."""
