"""What `jink score biomotion` and `jink bench biomotion` measure."""
