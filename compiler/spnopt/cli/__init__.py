"""The `spnopt` command: one module for each subcommand."""
