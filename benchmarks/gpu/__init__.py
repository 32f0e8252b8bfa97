"""`jink bench gpu`: dehazing, stereo and flow as one program, beside their dense stages in PyTorch."""
