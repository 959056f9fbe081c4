import subprocess
import sys

import pytest

# `Event.set` and `Event.wait` hold this lock for a moment, and a signal can arrive just then.
SIGNALED_UNDER_THE_LOCK = """
import signal, sys
from doorsight.edge.system.signals import stop_on_signal

stop = stop_on_signal()
assert not stop.wait(0.05)
with stop._cond:
    signal.raise_signal(signal.Signals[sys.argv[1]])
    signal.raise_signal(signal.Signals[sys.argv[1]])
assert stop.wait(20)
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_interrupts_the_event_itself_still_sets_it(name):
    done = subprocess.run([sys.executable, "-c", SIGNALED_UNDER_THE_LOCK, name], timeout=30, check=False)
    assert done.returncode == 0
