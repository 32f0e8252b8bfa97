"""The two web pages: a flight's report, and the live view."""

from pathlib import Path

LEGEND = Path(__file__).with_name("key.html").read_text("utf-8")  # of the marks on a picture, for both
