"""An emulated NXT: a model of its firmware, and that model on a pseudo-terminal with the radio's delay."""

import math
import struct
import time
from collections import deque
from typing import Any, Callable, Deque, Dict, List, Optional, Tuple

from ..nxt import telegrams
from ..settings import NxtSettings
from .pseudo_terminal import Emulator

DEG_S_PER_POWER = 9.0
SONAR_START_S, SONAR_BUS_S = 0.05, 0.005
SLEEP_S = 600
_Reply = Tuple[int, Tuple[Any, ...]]  # a status and its fields; no fields means zeros
_DONE: _Reply = (telegrams.SUCCESS, ())
_SONAR_NAMES = {0x00: b"V1.0", 0x08: b"LEGO", 0x10: b"Sonar"}


class Motor:
    """One motor. As in the firmware, limits add to the target, and neither braking nor coasting clears it."""

    def __init__(self) -> None:
        self.position_deg = 0.0
        self.target_deg: Optional[float] = 0.0  # None while it runs without a limit
        self.power = 0  # at which it is turning now
        self.braked = False
        self.stalled = False
        self.zero_deg = 0.0
        self.command: Tuple[int, ...] = (0,) * 6

    def set_output(
        self, power: int, mode: int, regulation: int, turn: int, state: int, limit_deg: int
    ) -> None:
        self.command = (power, mode, regulation, turn, state, limit_deg)
        running = bool(mode & telegrams.MOTOR_ON and state)
        self.power = power if running else 0
        self.braked = running and not power and bool(mode & telegrams.BRAKE)
        if self.target_deg is None:
            self.target_deg = self.position_deg
        if limit_deg:
            self.target_deg += limit_deg if power > 0 else -limit_deg
        elif self.power:
            self.target_deg = None

    def advance(self, elapsed_s: float) -> None:
        step_deg = 0.0 if self.stalled else abs(self.power) * DEG_S_PER_POWER * elapsed_s
        sign = math.copysign(1, self.power)
        left_deg = (
            math.inf if self.target_deg is None else max(sign * (self.target_deg - self.position_deg), 0)
        )
        self.position_deg += sign * min(step_deg, left_deg)
        if step_deg >= left_deg:
            self.power = 0


class NxtFirmware:
    """Answers telegrams as a brick does, with no I/O and no clock.

    Set `distance_m` (infinity for no echo, None for no sonar) and `touched` to feed its sensors.
    """

    def __init__(self, address: str = "00:16:53:00:00:01", name: str = "NXT") -> None:
        self.address, self.name = address, name
        self.motors = {name: Motor() for name in telegrams.MOTORS}
        self.distance_m: Optional[float] = math.inf
        self.touched = False
        self.battery_v = 8.1
        self.sonar_start_s = SONAR_START_S
        self.beeps = self.keep_alives = 0
        self._time_s = 0.0
        self._sensors = [(0, 0, 0.0)] * 4  # type, mode, and when they were set
        self._buses = [(b"", 0.0)] * 4  # the answer, and when it is ready
        self._handlers: Dict[int, Callable[[bytes], _Reply]] = {
            telegrams.PLAY_TONE: self._beep,
            telegrams.SET_MOTOR: self._set_motor,
            telegrams.GET_MOTOR: self._get_motor,
            telegrams.SET_SENSOR: self._set_sensor,
            telegrams.GET_SENSOR: self._get_sensor,
            telegrams.KEEP_ALIVE: self._keep_alive,
            telegrams.I2C_WRITE: self._i2c_write,
            telegrams.I2C_STATUS: self._i2c_status,
            telegrams.I2C_READ: self._i2c_read,
            telegrams.WRITE_IO_MAP: self._write_io_map,
            telegrams.BATTERY: lambda _: (0, (round(self.battery_v * 1000),)),
            telegrams.FIRMWARE: lambda _: (0, (124, 1, 31, 1)),
            telegrams.DEVICE_INFO: lambda _: (
                0,
                (self.name.encode(), bytes.fromhex(self.address.replace(":", "")), 0, 60_000),
            ),
        }

    @property
    def powers(self) -> Dict[str, int]:
        """The motors that are turning."""
        return {name: motor.power for name, motor in self.motors.items() if motor.power}

    def advance(self, elapsed_s: float) -> None:
        self._time_s += elapsed_s
        for motor in self.motors.values():
            motor.advance(elapsed_s)

    def handle(self, telegram: bytes) -> bytes:
        """Carries out a telegram. Returns the framed reply, if one is asked for."""
        kind, opcode = telegram[:2]
        try:
            handler = self._handlers.get(opcode)
            status, fields = handler(telegram[2:]) if handler else (telegrams.UNKNOWN_OPCODE, ())
        except IndexError:
            status, fields = telegrams.OUT_OF_RANGE, ()
        except (struct.error, ValueError):
            status, fields = telegrams.MALFORMED, ()
        if kind & telegrams.NO_REPLY:
            return b""
        layout = telegrams.REPLIES.get(opcode, telegrams.NOTHING)
        data = layout.pack(*fields) if fields else bytes(layout.size)
        return telegrams.encode_frame(bytes((telegrams.REPLY, opcode, status)) + data)

    def _motors_on(self, port: int) -> List[Motor]:
        motors = list(self.motors.values())
        return motors if port == telegrams.ALL_MOTORS else [motors[port]]

    def _beep(self, _: bytes) -> _Reply:
        self.beeps += 1
        return _DONE

    def _keep_alive(self, _: bytes) -> _Reply:
        self.keep_alives += 1
        return 0, (SLEEP_S * 1000,)

    def _set_motor(self, arguments: bytes) -> _Reply:
        port, *command = telegrams.MOTOR_COMMAND.unpack(arguments)
        for motor in self._motors_on(port):
            motor.set_output(*command)
        return _DONE

    def _get_motor(self, arguments: bytes) -> _Reply:
        motor = self.motors[telegrams.MOTORS[arguments[0]]]
        power, mode, regulation, turn, state, limit_deg = motor.command
        state = state if motor.power or motor.braked else 0
        rotation, count = round(motor.position_deg), round(motor.position_deg - motor.zero_deg)
        return 0, (arguments[0], power, mode, regulation, turn, state, limit_deg, count, rotation, rotation)

    def _write_io_map(self, arguments: bytes) -> _Reply:
        module, offset, length, flags = telegrams.IO_MAP_WRITE.unpack(arguments)
        port, field = divmod(offset, telegrams.OUTPUT_BYTES)
        if (module, field, flags) != (telegrams.OUTPUT_MODULE, telegrams.FLAGS_OFFSET, telegrams.RESET_COUNT):
            return telegrams.OUT_OF_RANGE, ()
        for motor in self._motors_on(port):
            motor.target_deg = motor.zero_deg = motor.position_deg
        return 0, (module, length)

    def _set_sensor(self, arguments: bytes) -> _Reply:
        port, kind, mode = arguments
        self._sensors[port] = (kind, mode, self._time_s)
        return _DONE

    def _get_sensor(self, arguments: bytes) -> _Reply:
        kind, mode, _ = self._sensors[arguments[0]]
        pressed = kind == telegrams.TOUCH and self.touched
        raw = 183 if pressed else 1023
        return 0, (
            arguments[0],
            1,
            0,
            kind,
            mode,
            raw,
            raw,
            pressed if mode == telegrams.BOOLEAN else raw,
            raw,
        )

    def _bus_status(self, port: int) -> int:
        kind, _, since_s = self._sensors[port]
        if kind != telegrams.LOW_SPEED_9V or self._time_s < since_s + self.sonar_start_s:
            return telegrams.UNCONFIGURED
        if self.distance_m is None:
            return telegrams.BUS_ERROR
        return telegrams.PENDING if self._time_s < self._buses[port][1] else telegrams.SUCCESS

    def _i2c_write(self, arguments: bytes) -> _Reply:
        port, _, wanted, _, register = arguments[:5]
        status = self._bus_status(port)
        if status == telegrams.SUCCESS and self.distance_m is not None:
            distance_cm = round(min(self.distance_m * 100, telegrams.NO_ECHO))
            answer = _SONAR_NAMES.get(register, bytes((distance_cm,)))
            self._buses[port] = (answer.ljust(wanted, b"\0")[:wanted], self._time_s + SONAR_BUS_S)
        return status, ()

    def _i2c_status(self, arguments: bytes) -> _Reply:
        status = self._bus_status(arguments[0])
        return status, (0 if status else len(self._buses[arguments[0]][0]),)

    def _i2c_read(self, arguments: bytes) -> _Reply:
        status, (answer, _) = self._bus_status(arguments[0]), self._buses[arguments[0]]
        self._buses[arguments[0]] = (b"", 0.0)
        return status, () if status else (len(answer), answer)


class NxtEmulator(Emulator):
    """A brick on a serial port. As a real one's do, its motors run on when the link is lost."""

    def __init__(self, firmware: Optional[NxtFirmware] = None, reply_s: float = 0.06) -> None:
        super().__init__()
        self.firmware = firmware or NxtFirmware()
        self.reply_s = reply_s
        self.telegrams_received: Deque[bytes] = deque(maxlen=1000)  # the latest telegrams
        self._received = b""
        self._replies: Deque[Tuple[float, bytes]] = deque()
        self._time_s = time.monotonic()

    @property
    def settings(self) -> NxtSettings:
        """The settings that bind a driver to this brick."""
        return NxtSettings(self.firmware.address, self.path)

    def on_bytes(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= 2:
            length = int.from_bytes(self._received[:2], "little")
            if not 2 <= length <= telegrams.MAX_LENGTH:
                self._received = self._received[1:]
                continue
            if len(self._received) < 2 + length:
                break
            telegram, self._received = self._received[2 : 2 + length], self._received[2 + length :]
            self.telegrams_received.append(telegram)
            reply = self.firmware.handle(telegram)
            if reply:
                self._replies.append((self._time_s + self.reply_s, reply))
        self.on_time(self._time_s)

    def on_time(self, now_s: float) -> None:
        self.firmware.advance(now_s - self._time_s)
        self._time_s = now_s
        while self._replies and self._replies[0][0] <= now_s:
            self.send(self._replies.popleft()[1])

    def on_unplug(self) -> None:
        self._received = b""
        self._replies.clear()
