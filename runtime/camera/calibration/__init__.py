"""Camera calibration: every file format read into one model, and new ones fitted to a chessboard."""
