"""Spiking neurons and their synapses, for the animat and for the published EMG method."""
