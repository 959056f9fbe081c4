"""The jobs behind the board's commands, other than the three services."""
