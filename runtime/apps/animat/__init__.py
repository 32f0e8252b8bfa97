"""The animat: a spiking network that is the whole brain of a LEGO crocodile."""
