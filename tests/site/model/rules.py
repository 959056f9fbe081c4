"""The rules that the model test gives people, and the visits by which it tells them apart."""

from datetime import date, datetime
from itertools import product

DOORS = ("back", "front")
LAST_DAY = date(date.today().year + 3, 1, 1)
MOMENTS = [datetime(LAST_DAY.year + years, 6, 1, hour) for years, hour in product((-1, 1), (9, 20))]
VISITS = frozenset(product(DOORS, MOMENTS))

# Each rule's doors, hours and last day, as they are typed
CELLS = {
    "": ("", "", ""),
    "mornings": ("", "08:00-12:00", ""),
    "back": ("back", "", ""),
    "guest": ("", "", f"{LAST_DAY}"),
}
ALLOWS = {
    "": VISITS,
    "mornings": frozenset((door, moment) for door, moment in VISITS if moment.hour < 12),
    "back": frozenset((door, moment) for door, moment in VISITS if door == "back"),
    "guest": frozenset((door, moment) for door, moment in VISITS if moment.date() <= LAST_DAY),
}
