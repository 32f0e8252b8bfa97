"""Dense optical flow for one camera, and clusters of what moves by itself."""
