"""A disk with no room, without mounting one."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk():
    """This process can make files, and write not a byte to any."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
