"""Turns a ground station's commands into orders for the plan, and acknowledges them."""

from typing import Optional

from ..vehicle import Answer, Order
from .protocol import Message, Protocol, mav

COMMANDS = (mav.MAVLINK_MSG_ID_COMMAND_LONG, mav.MAVLINK_MSG_ID_COMMAND_INT)


def take_order(message: Message, wire: Protocol) -> Optional[Order]:
    """Only from a command that names this component: a broadcast one is meant for the autopilot."""
    if (message.target_system, message.target_component) != (wire.codec.srcSystem, wire.codec.srcComponent):
        return None
    command, value = message.command, message.param1
    asker = (command, message.get_srcSystem(), message.get_srcComponent())
    if command == mav.MAV_CMD_NAV_LOITER_UNLIM:
        return Order("stop", asker=asker)
    if command == mav.MAV_CMD_DO_PAUSE_CONTINUE and value in (0, 1):
        return Order("continue" if value else "pause", asker=asker)
    # A last item is refused, since flying on past it would be a surprise.
    if command == mav.MAV_CMD_MISSION_START and 0 <= value <= 65535 and not message.param2 > 0:
        return Order("start", int(value), asker)
    known = command in (mav.MAV_CMD_DO_PAUSE_CONTINUE, mav.MAV_CMD_MISSION_START)
    result = mav.MAV_RESULT_DENIED if known else mav.MAV_RESULT_UNSUPPORTED
    wire.codec.command_ack_send(command, result, 0, 0, *asker[1:])
    return None


def acknowledge(answer: Answer, wire: Protocol) -> None:
    command, system, component = answer.asker
    result = mav.MAV_RESULT_ACCEPTED if answer.accepted else mav.MAV_RESULT_TEMPORARILY_REJECTED
    wire.codec.command_ack_send(command, result, 0, 0, system, component)
