import threading
import time
from contextlib import closing, contextmanager

from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port


@contextmanager
def live_autopilot(autopilot):
    """A simulated autopilot in real time on loopback: the address to give jink, and its port."""
    where, done, start_s = f"127.0.0.1:{free_port()}", threading.Event(), time.monotonic()

    def serve():
        while not done.wait(0.01):
            port.advance(time.monotonic() - start_s)
        port.advance(autopilot.time_s)

    with closing(AutopilotPort(autopilot, f"udpout:{where}")) as port:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"udpin:{where}", port
        finally:
            done.set()
            thread.join()
