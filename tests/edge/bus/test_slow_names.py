import shutil
import subprocess
import sys
import time

import pytest

from tests.support.bus import Door
from tests.support.programs import Program, doorsight

# No name leaves this machine: one takes five seconds not to resolve, as with Avahi, and all others are loopback.
RESOLVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints, struct addrinfo **found) {
    if (name && !strcmp(name, "back.test")) {
        sleep(5);
        return EAI_NONAME;
    }
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real("127.0.0.1", port, hints, found);
}
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler")
def test_a_name_that_is_slow_to_fail_costs_the_other_door_no_event(tmp_path, endpoint):
    library = tmp_path / "resolver.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=RESOLVER, text=True, check=True)
    front = endpoint.replace("127.0.0.1", "front.test")
    command = doorsight("listen", "--json", "back=tcp://back.test:5556", f"front={front}")
    with Door(endpoint) as door, Program(command, {"LD_PRELOAD": str(library)}) as listener:
        listener.expect(type="status")
        start = time.monotonic()
        for _ in range(14):
            listener.expect(seq=door.see().seq, type="recognized")
        assert time.monotonic() - start < 30  # on a shared thread, each would wait five seconds
