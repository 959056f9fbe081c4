"""`python -m doorsight`."""

from doorsight.cli import main

main(prog_name="doorsight")
