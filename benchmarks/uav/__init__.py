"""What `jink score uav` and `jink bench uav` measure."""
