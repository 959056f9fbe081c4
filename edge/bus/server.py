"""A door's sockets, and the one thread that owns them: the live feed, catch-up, and the check of clients."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from stat import S_ISVTX, S_IWOTH
from typing import Any, Union

import msgspec
import zmq
from zmq.utils import z85

from doorsight.edge.bus.keys import Caller, Keys
from doorsight.edge.bus.local_users import other_users_on
from doorsight.edge.bus.protocol import (
    MAX_REQUEST_BYTES,
    MAX_WORKSTATION_BYTES,
    WILL_ASK,
    Complaints,
    Context,
    Endpoint,
    Reply,
    Request,
    Socket,
)
from doorsight.edge.errors import DoorsightError, TransferError
from doorsight.edge.system.files import holding, private_folder

log = logging.getLogger(__name__)

# A SUB socket that connected before the bind retries every 0.1 to 0.2 s, and what is sent meanwhile would be lost to
# it. So the first messages wait for it here, while the frame loop gets on with its work.
JOINING_TIME = 0.35
PARTING_TIME = 2.0  # at most, for subscribers that still catch up or ask an event's age
QUIET_MS = 400
LINGER_MS = 500

Answer = msgspec.Struct | Future[Any]
Handler = Callable[[Any, Caller], Answer]


class Server:
    def __init__(
        self, live: Endpoint, catchup_port: int | None, keys: Keys | None, handlers: Mapping[type[Request], Handler]
    ) -> None:
        if not keys and not live.is_local:
            raise DoorsightError(
                f"Binding {live} would show who comes and goes to the whole network: "
                "run `doorsight keys` and pass the door's file as --keys, or bind to 127.0.0.1."
            )
        self.joins = 0  # how many subscriptions have arrived
        self._keys = keys
        self._callers = keys.callers() if keys else {}
        self._handlers: dict[type[Request], Handler] = {}
        self.serve(handlers)
        self._outbox: deque[list[bytes]] = deque()
        self._late_replies: deque[list[zmq.Frame | bytes]] = deque()
        self._waking = threading.Lock()
        self._closing = False
        self._expects_questions = False
        self._complain = Complaints(log)
        with ExitStack() as stack:
            if live.path:
                _claim_path(stack, live)
            self._context: Context = zmq.Context()
            stack.callback(self._context.destroy)
            self._authenticator = self._socket(zmq.REP)
            self._authenticator.bind("inproc://zeromq.zap.01")  # before any socket that it guards
            self._wake_sender = self._socket(zmq.PAIR)
            self._wake_receiver = self._socket(zmq.PAIR)
            self._wake_receiver.bind("inproc://wake")
            self._wake_sender.connect("inproc://wake")
            self._live = self._socket(zmq.XPUB)
            self._catchup = self._socket(zmq.ROUTER)
            self._live.xpub_verbose = 1
            self._live.linger = LINGER_MS
            self._catchup.hwm = 16  # Replies are large, and so are the workstation's requests.
            self._live.maxmsgsize = MAX_REQUEST_BYTES
            self._catchup.maxmsgsize = MAX_WORKSTATION_BYTES if keys and keys.workstation else MAX_REQUEST_BYTES
            self.endpoint = self._bind(self._live, live, "--bind")
            self.catchup = self._bind(self._catchup, live.catchup(catchup_port), "catchup_port")
            self._opens_at = time.monotonic() + JOINING_TIME
            self._thread = threading.Thread(target=self._serve, name="bus", daemon=True)
            self._thread.start()
            self._resources = stack.pop_all()

    def serve(self, handlers: Mapping[type[Request], Handler]) -> None:
        """Answer these requests too. Handlers run on the thread that sends the events: a slow one returns a future."""
        self._handlers = self._handlers | dict(handlers)
        self._requests = msgspec.json.Decoder(Union[tuple(self._handlers)])  # noqa: UP007

    def send(self, frames: list[bytes]) -> None:
        if not self._thread.is_alive():
            raise DoorsightError(f"Publishing on {self.endpoint} has stopped: start the daemon again.")
        self._outbox.append(frames)
        self._wake()

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            self._wake()
            self._thread.join()
            with self._waking:
                self._resources.close()

    def _wake(self) -> None:
        with self._waking, suppress(zmq.Again):  # Enough wake-ups are waiting already.
            if not self._wake_sender.closed:
                self._wake_sender.send(b"", zmq.DONTWAIT)

    def _socket(self, kind: int) -> Socket:
        socket = self._context.socket(kind)
        socket.linger = 0
        return socket

    def _bind(self, socket: Socket, endpoint: Endpoint, setting: str) -> Endpoint:
        socket.ipv6 = endpoint.is_ipv6
        socket.tcp_keepalive = 1
        if self._keys:
            socket.curve_server = True
            socket.curve_secretkey = self._keys.secret.encode()
        if self._keys or not endpoint.path:
            # Only both together refuse everyone when the authenticator does not answer.
            socket.zap_domain = b"doorsight"
            socket.zap_enforce_domain = 1
        try:
            socket.bind(str(endpoint))
        except zmq.ZMQError as error:
            if error.errno == zmq.EADDRINUSE:
                raise DoorsightError(
                    f"{endpoint} is in use: stop the program that holds it, or choose another port with {setting}."
                ) from error
            cause = zmq.strerror(error.errno or 0)
            raise DoorsightError(f"Can't bind {endpoint} ({cause}): choose another address with {setting}.") from error
        if endpoint.path:
            Path(endpoint.path).chmod(0o660 if self._keys else 0o600)
            return endpoint
        return replace(endpoint, port=int(socket.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2]))

    def _serve(self) -> None:
        handlers: dict[Socket, Callable[[], object]] = {
            self._wake_receiver: self._send_late_replies,
            self._authenticator: lambda: self._check_client(self._authenticator.recv_multipart()),
            self._live: lambda: self._note_subscription(self._live.recv_multipart()),
            self._catchup: lambda: self._reply(self._catchup.recv_multipart(copy=False)),
        }
        poller = zmq.Poller()
        for socket in handlers:
            poller.register(socket, zmq.POLLIN)

        def attend(timeout_ms: float | None) -> bool:
            ready = poller.poll(None if timeout_ms is None else int(timeout_ms) + 1)
            for socket, _ in ready:
                handlers[socket]()
            return bool(ready)

        while time.monotonic() < self._opens_at and (self._outbox or not self._closing):
            attend(max(self._opens_at - time.monotonic(), 0) * 1000)
        while True:
            is_last = self._closing
            while self._outbox:
                self._live.send_multipart(self._outbox.popleft())
            if is_last:
                break
            if not self._closing:
                attend(None)
        deadline = time.monotonic() + PARTING_TIME
        # The subscription that announces questions may itself be unread yet.
        while time.monotonic() < deadline and attend(QUIET_MS if self._expects_questions else 0):
            pass

    def _note_subscription(self, frames: list[bytes]) -> None:
        if frames[0] == b"\x01" + WILL_ASK:
            self._expects_questions = True
        elif frames[0].startswith(b"\x01"):
            self.joins += 1

    def _check_client(self, frames: list[bytes]) -> None:
        """Answer libzmq's question whether a client may connect (ZeroMQ RFC 27)."""
        version, request_id, _domain, address, _identity, mechanism, *credentials = frames
        key = z85.encode(credentials[0]).decode() if mechanism == b"CURVE" else ""
        if not self._keys:  # libzmq does not say which connection this is, so none is taken while one is another's
            others = other_users_on(self.endpoint.port, self.catchup.port)
            is_allowed = not others
            if not is_allowed:
                self._complain("Refused a client of user %d: other users need `doorsight keys --client`.", min(others))
        elif key in self._callers:
            is_allowed = True
        else:
            is_allowed = False
            self._complain(
                "Refused a client at %s, whose key %s is not on this door's list: `doorsight keys --client` adds one.",
                address.decode(errors="replace"),
                key,
            )
        # libzmq attaches the user id, here the key, to each message of that connection.
        self._authenticator.send_multipart(
            [version, request_id, b"200" if is_allowed else b"400", b"", key.encode(), b""]
        )

    def _reply(self, frames: list[zmq.Frame]) -> None:
        *envelope, body = frames
        caller = self._callers[str(body.get("User-Id"))] if self._keys else Caller()
        answer = self._answer(body.bytes, caller)
        if isinstance(answer, Future):
            answer.add_done_callback(partial(self._reply_late, envelope))
        else:
            self._catchup.send_multipart([*envelope, msgspec.json.encode(answer)])

    def _reply_late(self, envelope: list[zmq.Frame], answer: Future[msgspec.Struct]) -> None:
        """On whichever thread has finished the work."""
        error = answer.exception()
        if error and not isinstance(error, DoorsightError | OSError):
            log.error("A request failed.", exc_info=error)
        reply = _failure(error) if error else answer.result()
        self._late_replies.append([*envelope, msgspec.json.encode(reply)])
        self._wake()

    def _send_late_replies(self) -> None:
        self._wake_receiver.recv()
        while self._late_replies:
            self._catchup.send_multipart(self._late_replies.popleft())

    def _answer(self, body: bytes, caller: Caller) -> Answer:
        try:
            request: Request = self._requests.decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            self._complain("Ignored a request on %s that is not valid.", self.catchup)
            return Reply(journal="", error=f"This is not a valid request: {error}")
        if not request.open_to_clients and caller.role != "workstation":
            self._complain("Refused a request of the client %r that only the workstation may make.", caller.name)
            return Reply(journal="", error="Only the workstation may ask this: use its workstation.key.")
        try:
            return self._handlers[type(request)](request, caller)
        except (DoorsightError, OSError) as error:
            return _failure(error)


def _failure(error: BaseException) -> Reply:
    return Reply(journal="", error=str(error) or repr(error), send_again=isinstance(error, TransferError))


def _claim_path(stack: ExitStack, live: Endpoint) -> None:
    """Guard an ipc path, because a bind deletes whatever is there, be it a file or another daemon's socket."""
    paths = [Path(live.path), Path(live.catchup(None).path)]
    mode = private_folder(paths[0].parent).stat().st_mode
    if mode & S_IWOTH and not mode & S_ISVTX:
        raise DoorsightError(f"Anyone could replace a socket in {paths[0].parent}: bind in a folder of your own.")
    for path in paths:
        if path.exists() and not path.is_socket():
            raise DoorsightError(f"{path} exists and is not a socket: choose another path with --bind.")
    complaint = f"{live} is in use: stop the doorsight that holds it, or choose another path with --bind."
    stack.enter_context(holding(Path(f"{live.path}.lock"), complaint))
    for path in paths:
        stack.callback(path.unlink, missing_ok=True)
