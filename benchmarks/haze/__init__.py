"""What `jink score haze` and `jink bench haze` measure."""
