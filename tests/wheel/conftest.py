"""These test an installed wheel. Run them with `.ci/run wheel`."""

import socket

import pytest


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these through .ci/run."
