"""The kernels that turn frames into the network's inputs."""
