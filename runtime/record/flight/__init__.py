"""A flight's recording: its `messages`, and how they are written, read and replayed.

the loop: recorder -> updates, frame_pool -> the recorder's process: worker, images -> the log writer
"""
