"""An observer's four parameters, and the constants that the paper leaves out."""

from typing import NamedTuple


class Observer(NamedTuple):
    k: float = 4.0  # the inhibitory gain
    tau_s: float = 0.03  # the decision neurons' time constant
    noise: float = 0.03  # delta
    onset_s: float = 1.22  # of adaptation


class Constants(NamedTuple):
    """The same for every observer. `jink score biomotion --refit` fits them again."""

    side_loss: float = 0.00288  # of calling the wrong side
    aversion: float = 0.508  # to risk
    haste: float = 2.12  # the loss of any call at the start,
    timeout_s: float = 0.869  # which falls to nothing by this time
    step: float = 0.109  # above which a pattern neuron acts on the others
    excitation: float = 0.0115
    inhibition: float = 0.072
    gain: float = 108.0  # from a pattern neuron to a decision neuron
    plateau: float = 0.176  # the share of its peak at which a decision neuron counts as at its maximum


FITTED = Constants()
