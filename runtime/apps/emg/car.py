"""What each command does to the car's motors."""

from typing import Dict, Optional

from .settings import CarSettings


def powers_by_command(car: CarSettings) -> Dict[Optional[str], Dict[str, int]]:
    outer = -car.power if car.reversed else car.power
    inner = round(outer * car.inner_share)
    wheels = {
        "drive": (outer, outer),
        "reverse": (-outer, -outer),
        "forward_left": (inner, outer),
        "forward_right": (outer, inner),
        "reverse_left": (-inner, -outer),
        "reverse_right": (-outer, -inner),
    }
    powers: Dict[Optional[str], Dict[str, int]] = {None: {}, "fire": {car.third: car.fire_power}}
    powers.update({command: {car.left: left, car.right: right} for command, (left, right) in wheels.items()})
    return powers
