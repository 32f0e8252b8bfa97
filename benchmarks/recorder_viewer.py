"""A process that asks for the live view as often as its page does, until its input closes.

It is a script apart, as its CPU time is counted and importing jink would add to that.
"""

import select
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

PERIOD_S = 0.1


def _watch(url: str) -> None:
    """Prints a line once it has started, and at the end how many answers held pictures."""
    connection, pictured = HTTPConnection(urlsplit(url).netloc, timeout=30), 0
    print(flush=True)
    while not select.select([sys.stdin], [], [], PERIOD_S)[0]:
        connection.request("GET", "/state.json")
        pictured += b"data:image" in connection.getresponse().read()
    print(pictured)


if __name__ == "__main__":
    _watch(sys.argv[1])
