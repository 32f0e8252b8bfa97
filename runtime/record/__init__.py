"""Recordings in MCAP, for any subject. `flight` has a flight's, and `pages` the report and the live view.

    recorder -> process (a child) -> writer (a queue and the disk's thread) -> part (one file)
    reading <- chunks (one file, which may be damaged)

`topics` says how messages are stored, `folder` where the files lie, and `retention` which are deleted.
"""
