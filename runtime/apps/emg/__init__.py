"""The serial bridge: a Myo bracelet on one side, a LEGO NXT brick on the other."""
