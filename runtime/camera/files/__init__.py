"""Frames from files: videos and image folders, decoded, paired by time, and played at their own pace."""
