"""The `jink` command: one module for each subcommand."""
