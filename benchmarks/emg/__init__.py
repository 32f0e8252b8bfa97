"""What `jink score emg` and `jink bench emg` measure."""
