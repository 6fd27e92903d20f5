"""These test an installed wheel. Run them with `.ci/run wheel`."""

import signal
import socket

import pytest

# A job that a shell runs in the background inherits SIGINT as ignored, and Python leaves it so.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these through .ci/run."
