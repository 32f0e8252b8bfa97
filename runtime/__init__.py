"""The command, the settings and the loop, with one folder for each subject."""
