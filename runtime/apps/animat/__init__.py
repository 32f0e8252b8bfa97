"""The animat (`jink animat`): a spiking network that is the whole brain of a LEGO NXT crocodile."""
