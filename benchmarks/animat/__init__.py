"""What `jink bench animat` measures."""
