"""The stereo detector's kernels. `plan` lists them in the order in which they run."""
