"""Arrays in, arrays out: each kernel is written once and runs on the CPU and on CUDA."""
