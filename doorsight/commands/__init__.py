"""One module per command, each defining the click command `command`."""
