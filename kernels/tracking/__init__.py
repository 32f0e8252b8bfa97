"""The tracker's kernels, for the CPU. `runtime.perception.tracker` calls them.

`tracks` gives detections to tracks, each of which is a multiple-model filter (`modes`, `kalman`). `approach`
predicts the pass, and `danger` decides the alarm with the `classifier`. `parameters` has their tuned numbers.
"""
