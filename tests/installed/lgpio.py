"""Stands in for a Pi's pins, under the real gpiozero. /dev/gpiochip0 is a plain file, with a line for each level.

As on a Pi without `strict_gpiod`, a pin keeps its level when its process dies.
"""

import time
from pathlib import Path

import gpiozero.pins.local

gpiozero.pins.local.get_pi_revision = lambda: 0xC03111  # a Pi 4

CHIP = Path("/dev/gpiochip0")
SET_PULL_NONE, SET_PULL_UP, SET_PULL_DOWN, RISING_EDGE, FALLING_EDGE, BOTH_EDGES = range(6)
OUTPUT_MODE = 2
error = OSError


def gpiochip_open(chip):
    CHIP.with_name(f"gpiochip{chip}").open("r+").close()
    return chip


def gpiochip_close(handle):
    pass


def gpio_get_chip_info(handle):
    return [0, 58, CHIP.name, "pinctrl-bcm2711"]


def gpio_get_mode(handle, pin):
    return OUTPUT_MODE


def gpio_write(handle, pin, level):
    with CHIP.open("a") as chip:
        chip.write(f"{time.monotonic()} {pin} {int(level)}\n")


def gpio_claim_input(handle, pin, flags=0):
    gpio_write(handle, pin, 0)  # the manual's resistor pulls it down


gpio_claim_output = gpio_write
