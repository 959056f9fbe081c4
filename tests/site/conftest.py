from tests.support.haste import haste, no_joining_time  # noqa: F401
