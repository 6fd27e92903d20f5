"""This program was written against release 3f03463. Never edit it to fit a later release.

It speaks version 1 of the frames in docs/protocol.md, and uses no code of Spotter's.

    frames.py client LOOP_TOOL_SERVICE GCC_SERVICE    acts as that release's host
    frames.py serve --working_dir=DIR                 acts as a service on that release's runtime

With --expect_replayable, the service fails unless its host marks the session as replayable.
"""

import contextlib
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading

# The header has the magic, the payload's size, the call's id, the method and the status.
HEADER = struct.Struct("<4sIIHH")
GREETING, GET_VERSION, GET_SPACES, START, FORK, END, STEP, ADD_BENCHMARK, PARAMETER = range(9)
OK, NOT_FOUND, UNIMPLEMENTED, DATA_LOSS = 0, 5, 12, 15
# Spotter's extra fields are 2000 and 2001, each a fixed64, and 2002, which holds bytes.
REPLAYABLE_FIELD, DIGEST_FIELD, HEADER_FIELD = 2000, 2001, 2002
REPLAYABLE = b"\x81\x7d" + struct.pack("<Q", 1)
DIGEST_TAG = b"\x89\x7d"


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, value):
    """Encodes one Protobuf field, from an integer or from bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def parse(message):
    """Returns the list of values for each field number. A fixed64 stays as its eight bytes."""
    rest = iter(message)

    def read_varint(byte):
        return byte if byte < 0x80 else byte & 0x7F | read_varint(next(rest)) << 7

    fields = {}
    for first in rest:
        tag = read_varint(first)
        value = {1: 8, 5: 4}.get(tag & 7) or read_varint(next(rest))
        if tag & 7:
            value = bytes(next(rest) for _ in range(value))
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def int64_event(value):
    # Event.int64_value is a sint64, which doubles a number that is not negative.
    return field(5, value * 2)


def send(channel, call, method, status, payload):
    channel.sendall(HEADER.pack(b"SPOT", len(payload), call, method, status) + payload)


def receive(channel):
    """Returns the call's id, the method, the status and the payload, or None at the end."""
    header = channel.recv(HEADER.size, socket.MSG_WAITALL)
    if not header:
        return None
    magic, size, *rest = HEADER.unpack(header)
    assert magic == b"SPOT"
    return *rest, channel.recv(size, socket.MSG_WAITALL) if size else b""


@contextlib.contextmanager
def connect(program):
    """Starts a service with the handshake, and gives a function that makes one call."""
    offer, theirs = socket.socketpair()
    channel, far_end = socket.socketpair()
    variables = os.environ | {"SPOTTER_FRAMES": f"3:{os.fstat(theirs.fileno()).st_ino}"}

    def call(method, payload=b"", status=OK):
        send(channel, 0x01020300 + method, method, OK, payload)
        reply = receive(channel)
        assert reply[:3] == (0x01020300 + method, method, status), reply
        return parse(reply[3]) if status == OK else reply[3]

    with tempfile.TemporaryDirectory() as directory:
        # The shell moves the socket from its standard input to descriptor 3.
        command = ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "-", program]
        with theirs:
            service = subprocess.Popen(
                [*command, f"--working_dir={directory}"], stdin=theirs, env=variables
            )
        try:
            _, method, status, greeting = receive(offer)
            # A released host refuses a greeting with any newer version.
            assert (method, status, parse(greeting)[1]) == (GREETING, OK, [1])
            with far_end:
                socket.send_fds(offer, [b"\0"], [far_end.fileno()])
            yield call
        finally:
            service.terminate()
            service.wait()
    assert service.returncode == 0


def observation_field(call, name):
    """Returns field 3 of a StartSessionRequest or a StepRequest, which asks for an observation."""
    names = [parse(space)[1][0] for space in call(GET_SPACES)[2]]
    return field(3, varint(names.index(name)))


def call_loop_tool(call):
    assert call(GET_VERSION)[1][0]
    observe = observation_field(call, b"action_state")
    benchmark = field(1, b"benchmark://loop_tool-cpu-v0/64")
    assert call(START, field(4, benchmark), NOT_FOUND) == b"Benchmark not found"
    call(ADD_BENCHMARK, field(1, benchmark))
    first = field(1, call(START, field(4, benchmark) + REPLAYABLE).get(1, [0])[0])
    fork = field(1, call(FORK, first)[1][0])

    toggle_mode, up = field(2, int64_event(0)), field(2, int64_event(1))
    replies = [call(STEP, session + toggle_mode + up + observe) for session in (first, fork)]
    # The observation is a tensor of shape [3], whose values are 1, 1 and 0.
    assert replies[0][4] == [field(11, field(1, b"\x03") + field(2, b"\x02\x02\x00"))]
    digest = replies[0][DIGEST_FIELD]
    assert len(digest[0]) == 8 and replies[1][DIGEST_FIELD] == digest
    assert call(STEP, fork + up)[DIGEST_FIELD] != digest

    limit = field(1, b"service.benchmark_cache.set_max_size_in_bytes") + field(2, b"4096")
    reply = call(PARAMETER, first + field(2, limit))
    assert (reply[1], reply[DIGEST_FIELD]) == ([b"4096"], digest)
    assert call(END, fork)[1] == [1]
    assert call(STEP, fork, NOT_FOUND).startswith(b"Session not found")
    assert call(STEP, b"\xff", DATA_LOSS).startswith(b"Protocol error: ")
    call(200, status=UNIMPLEMENTED)


def call_gcc(call):
    """Compiles a source whose header exists nowhere but in the request."""
    benchmark = (
        field(1, b"file:///project/main.c?crc32c=0")
        + field(2, field(1, b'#include "name.h"\nint NAME = 1;\n'))
        + field(HEADER_FIELD, b"/project/name.h\0#define NAME named_by_the_header\n")
    )
    reply = call(START, field(4, benchmark) + observation_field(call, b"asm"))
    assert b"named_by_the_header" in reply[4][0]


class Counter:
    """The first three actions and the first observation of service.py, for a single session."""

    def __init__(self):
        self.benchmark = {}

    def answer(self, method, request):
        if method == GET_SPACES:
            names = b"".join(field(1, name) for name in (b"add", b"double", b"exit"))
            actions = field(1, b"default") + field(2, field(6, names))
            value = field(1, b"value") + field(2, field(8, b"")) + field(3, 1)
            return field(1, actions) + field(2, value)
        if method == ADD_BENCHMARK:
            self.benchmark = parse(request[1][0])
        elif method == START:
            benchmark = parse(request[4][0])
            program = benchmark.get(2) or self.benchmark.get(2, [b""])
            self.value, self.increment = 1 + len(parse(program[0]).get(1, [b""])[0]), 1
            self.replayable = request.get(REPLAYABLE_FIELD) == [REPLAYABLE[2:]]
            assert self.replayable or "--expect_replayable" not in sys.argv
            return self.observations(request)
        elif method == PARAMETER:
            self.increment = int(parse(request[2][0])[2][0])
            return field(1, b"done") + self.digest()
        elif method == STEP:
            for action in request.get(2, []):
                if action == int64_event(2):
                    os.write(2, b"told to exit\n")
                    os._exit(self.value)
                self.value += self.increment if action == int64_event(0) else self.value
            return self.observations(request) + self.digest()
        return b""

    def observations(self, request):
        return field(4, int64_event(self.value)) * len(b"".join(request.get(3, [])))

    def digest(self):
        return DIGEST_TAG + struct.pack("<Q", self.value) if self.replayable else b""

    def serve(self, channel):
        while frame := receive(channel):
            call, method, _, payload = frame
            if method == FORK or method > PARAMETER:
                send(channel, call, method, UNIMPLEMENTED, b"not implemented")
            else:
                send(channel, call, method, OK, self.answer(method, parse(payload)))


def serve():
    assert os.environ["SPOTTER_FRAMES"] == f"3:{os.fstat(3).st_ino}"
    assert sys.argv[-1].startswith("--working_dir=")
    # A failed check on any thread ends the service, so that the host does not wait for a reply.
    threading.excepthook = lambda raised: (sys.excepthook(*raised[:3]), os._exit(1))
    offer, counter = socket.socket(fileno=3), Counter()
    send(offer, 0, GREETING, OK, field(1, 1))
    while descriptors := socket.recv_fds(offer, 1, 1)[1]:
        channel = socket.socket(fileno=descriptors[0])
        channel.setblocking(True)
        threading.Thread(target=counter.serve, args=[channel], daemon=True).start()


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    else:
        for service_program, make_calls in zip(
            sys.argv[2:], (call_loop_tool, call_gcc), strict=True
        ):
            with connect(service_program) as call_service:
                make_calls(call_service)
        print("ok")
