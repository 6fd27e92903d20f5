"""No other user of the machine can reach a service. The second user is `nobody`."""

import ast
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = [pytest.mark.python, pytest.mark.root, pytest.mark.usefixtures("only_loopback")]

NOBODY = 65534
COUNTER = Path(__file__).parents[2] / "examples/counter_service.py"

# It refuses Spotter's frames, and so serves gRPC on a port as a foreign service does. It also opens
# a socket of each other kind. The observation of a socket's name waits for one connection, accepts
# any others that are waiting, and returns what they all sent.
MOCK = """
import contextlib, os, socket, gym_spotter as spotter
os.close(3)
unix = socket.socket(socket.AF_UNIX)
unix.bind(f"\\0mock-{os.getpid()}")
unix.listen()
sockets = {"unix": unix, "ipv4": socket.create_server(("", 0))}
if socket.has_dualstack_ipv6():
    sockets["both"] = socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True)
class Mock(spotter.Session):
    action_spaces = {"default": spotter.spaces.NamedDiscrete(["noop"])}
    observation_spaces = {name: spotter.spaces.Text() for name in ["addresses", *sockets]}
    def apply(self, action):
        pass
    def observe(self, name):
        if name == "addresses":
            return repr({kind: each.getsockname() for kind, each in sockets.items()})
        heard = sockets[name].accept()[0].recv(100).decode()
        sockets[name].setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                heard += sockets[name].accept()[0].recv(100).decode()
        return heard
Mock.serve()
"""

# Sends its second argument. A gRPC server speaks first, so the client then says if it is spoken to.
CLIENT = """
import ast, socket, sys
address = ast.literal_eval(sys.argv[1])
client = socket.socket(socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX)
try:
    client.connect(address)
    client.sendall(sys.argv[2].encode())
    print("sent", flush=True)
    if not sys.argv[2]:
        print("answered" if client.recv(1) else "refused", flush=True)
except OSError:
    print("sent\\nrefused", flush=True)
sys.stdin.read()
"""


def connect(address, user, message=""):
    """Returns the client once it has sent the message. It stays connected until it is awaited."""
    command = ["/usr/bin/python3", "-c", CLIENT, repr(address), message]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    client = subprocess.Popen(command, user=user, group=user, cwd="/", text=True, **pipes)
    assert client.stdout.readline() == "sent\n"
    return client


def grpc_answer(address, user):
    with connect(address, user) as client:
        return client.stdout.readline().strip()


@pytest.fixture
def mock(tmp_path, caplog):
    import gym_spotter

    with gym_spotter.make(command=[sys.executable, "-c", MOCK], device="cpu") as env:
        env.reset()
        yield env
    assert caplog.get_records("setup") == []


def test_a_foreign_services_port_answers_only_its_owner(mock, tmp_path):
    [port_file] = tmp_path.glob("tmp/*/port.txt")
    address = ("127.0.0.1", int(port_file.read_text()))
    assert grpc_answer(address, NOBODY) == "refused"
    assert grpc_answer(address, 0) == "answered"
    mock.step("noop")


@pytest.mark.parametrize("kind", ["ipv4", "both", "unix"])
def test_no_socket_of_a_service_accepts_another_user(mock, spotter_json, kind):
    name = ast.literal_eval(mock.observation["addresses"]).get(kind)
    if name is None:
        pytest.skip("this kernel has no IPv6")
    if kind == "unix" and "peer of a Unix socket" in str(spotter_json("doctor")["kernel_lacks"]):
        pytest.skip("this kernel does not report the peer of a Unix socket")
    address = name if kind == "unix" else ("127.0.0.1", name[1])
    # The kernel lists a TCP socket that has been closed as root's, and the owner here is root.
    connect(address, NOBODY, "a stranger who has left").communicate()
    with connect(address, NOBODY, "a stranger"), connect(address, 0, "the owner"):
        assert mock.observation[kind] == "the owner"


def test_a_unix_socket_answers_only_its_owner(spotter_command, spotter_json):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        Path(directory).chmod(0o755)
        path = f"{directory}/counter"
        command = [sys.executable, COUNTER, "--listen", f"unix:{path}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, umask=0) as service:
            try:
                assert service.stdout.readline() == f"Listening on unix:{path}\n"
                assert grpc_answer(path, NOBODY) == "refused"
                connect = [spotter_command, "run", f"--connect=unix:{path}"]
                other = subprocess.run(
                    connect, user=NOBODY, cwd="/", capture_output=True, text=True
                )
                assert "Only its owner can connect" in other.stderr
                result = spotter_json(
                    "run", f"--connect=unix:{path}", "--actions=add", "--observe=distance"
                )
                assert result["observations"] == {"distance": 98}
            finally:
                service.terminate()


def test_ps_shows_a_service_only_to_its_owner(spotter_command, spotter_json):
    import gym_spotter as spotter

    with spotter.make("loop_tool-v0", device="cpu") as env:
        assert env.pid in [service["pid"] for service in spotter_json("ps")["services"]]
        as_nobody = {"user": NOBODY, "group": NOBODY, "cwd": "/", "text": True}
        assert (
            str(env.pid)
            not in subprocess.check_output([spotter_command, "ps"], **as_nobody).split()
        )
        assert subprocess.run([spotter_command, "logs", str(env.pid)], **as_nobody).returncode == 2
