"""The `jink` command. `main` lists the subcommands, and each of the core's has a module here."""
