"""The LEGO NXT brick, over Bluetooth serial."""
