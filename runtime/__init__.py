"""What runs: `loop`, `pipeline` and `settings`, with one folder for each subject.

What flies is those three, and `camera`, `perception`, `flight` and `record`. Start reading at `loop`.
"""
