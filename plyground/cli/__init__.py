"""The `plyground` command: argument parsing and printing, with one command in each file."""
