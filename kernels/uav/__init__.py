"""The UAV spotter's kernels: cell pyramid, frame differences, proposals, features, forest, localisation."""
