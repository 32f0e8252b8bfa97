"""The NXT's wire format: a length, then a type, an opcode and little-endian arguments."""

import struct

DIRECT, SYSTEM, REPLY, NO_REPLY = 0x00, 0x01, 0x02, 0x80
MAX_LENGTH = 64

PLAY_TONE, SET_MOTOR, SET_SENSOR, GET_MOTOR, GET_SENSOR = 0x03, 0x04, 0x05, 0x06, 0x07
BATTERY, KEEP_ALIVE, I2C_STATUS, I2C_WRITE, I2C_READ = 0x0B, 0x0D, 0x0E, 0x0F, 0x10
FIRMWARE, WRITE_IO_MAP, DEVICE_INFO = 0x88, 0x95, 0x9B

SUCCESS, PENDING, UNKNOWN_OPCODE, MALFORMED, OUT_OF_RANGE = 0x00, 0x20, 0xBE, 0xBF, 0xC0
BUS_ERROR, UNCONFIGURED = 0xDD, 0xE0

MOTORS = "ABC"
ALL_MOTORS = 0xFF
MOTOR_ON, BRAKE, REGULATED = 0x01, 0x02, 0x04
BY_SPEED, RUNNING = 0x01, 0x20
TOUCH, BOOLEAN, LOW_SPEED_9V, RAW = 0x01, 0x20, 0x0B, 0x00
SONAR_DEVICE, SONAR_DISTANCE, NO_ECHO = 0x02, 0x42, 255
# The firmware's output module: each motor has a block, whose flags byte can zero its count and target.
OUTPUT_MODULE, OUTPUT_BYTES, FLAGS_OFFSET, RESET_COUNT = 0x00020001, 32, 18, 0x08

BEEP = struct.pack("<HH", 880, 200)  # Hz, ms
MOTOR_COMMAND = struct.Struct("<BbBBbBI")  # port, power, mode, regulation, turn, run state, limit
IO_MAP_WRITE = struct.Struct("<IHHB")  # module, offset, length, one byte
# What follows the status in each reply that carries anything.
REPLIES = {
    GET_MOTOR: struct.Struct("<BbBBbBIiii"),  # the command, then tacho, block and rotation counts
    GET_SENSOR: struct.Struct("<BBBBBHHhh"),  # port, valid, calibrated, type, mode, raw, normal, scaled, -
    BATTERY: struct.Struct("<H"),
    KEEP_ALIVE: struct.Struct("<I"),
    I2C_STATUS: struct.Struct("<B"),
    I2C_READ: struct.Struct("<B16s"),
    FIRMWARE: struct.Struct("<4B"),
    WRITE_IO_MAP: struct.Struct("<IH"),
    DEVICE_INFO: struct.Struct("<15s6sxII"),  # name, address, signal, free flash
}
NOTHING = struct.Struct("")


def encode_frame(body: bytes) -> bytes:
    return struct.pack("<H", len(body)) + body


def request(opcode: int, arguments: bytes = b"") -> bytes:
    return encode_frame(bytes((_type_of(opcode), opcode)) + arguments)


def without_reply(opcode: int, arguments: bytes = b"") -> bytes:
    """Encodes a command that gets no reply, and so spares the radio its slow turn-round."""
    return encode_frame(bytes((_type_of(opcode) | NO_REPLY, opcode)) + arguments)


def run(port: int, power: int, limit_deg: int) -> bytes:
    """Moves the motor's target on by `limit_deg`. A limit of 0 would mean none at all."""
    assert limit_deg > 0
    return without_reply(
        SET_MOTOR, MOTOR_COMMAND.pack(port, power, MOTOR_ON | REGULATED, BY_SPEED, 0, RUNNING, limit_deg)
    )


def brake(port: int) -> bytes:
    return without_reply(
        SET_MOTOR, MOTOR_COMMAND.pack(port, 0, MOTOR_ON | BRAKE | REGULATED, BY_SPEED, 0, RUNNING, 0)
    )


def coast(port: int) -> bytes:
    return without_reply(SET_MOTOR, MOTOR_COMMAND.pack(port, 0, 0, 0, 0, 0, 0))


def reset_target(port: int) -> bytes:
    """Puts the tacho target where the motor stands. No direct command does, and nor does braking."""
    offset = port * OUTPUT_BYTES + FLAGS_OFFSET
    return without_reply(WRITE_IO_MAP, IO_MAP_WRITE.pack(OUTPUT_MODULE, offset, 1, RESET_COUNT))


def _type_of(opcode: int) -> int:
    return SYSTEM if opcode >= 0x80 else DIRECT
