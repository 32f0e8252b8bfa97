"""The Myo bracelet, through its BLED112 dongle."""
