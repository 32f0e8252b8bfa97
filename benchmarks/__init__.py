"""`jink bench`, `jink score` and `jink envelope`: jink measured beside its peers.

`cli` lists the subjects, `harness` runs and prints them, and `inputs` makes the simulated frames that they
share. Each other module is one subject with its commands; SUBJECT_peers holds what that one is compared with.
"""
