"""The default detector's kernels. `plan` lists them in the order in which a frame meets them."""
