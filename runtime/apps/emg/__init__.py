"""The EMG bridge (`jink emg`): gestures from a Myo bracelet drive a LEGO NXT car.

`driving` is the live path. `myo` and `nxt` are the drivers, and models/gestures is the classifier.
"""
