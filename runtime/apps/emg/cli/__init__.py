"""`jink emg`: gestures, and the NXT car."""

import click

from .binding import bind, devices
from .driving import drive
from .recording import recalibrate, record
from .training import classify, train


@click.group("emg", commands=[bind, classify, devices, drive, recalibrate, record, train])
def command() -> None:
    """Drive an NXT car with a Myo bracelet.

    In order: bind, record, train, drive. To see it work without hardware: `jink emg drive --sim`.
    """
