"""The one-camera detector's kernels: blobs for small things, and looming patches for large ones."""
