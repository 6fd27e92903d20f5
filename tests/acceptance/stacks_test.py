"""A foreign service gives a stack and is confined to loopback, or its error says why not."""

import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("only_loopback")

# Asks for every interface, as CompilerGym's services do, says what it got, and crashes.
SERVICE = r"""
#include <arpa/inet.h>
#include <stdio.h>

// The file is then as large as a real service's.
char tables[2 << 20] = {1};

void write_to_null(volatile int* pointer) { *pointer = 1; }

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {INADDR_ANY}};
  socklen_t size = sizeof address;
  int server = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, (struct sockaddr*)&address, size) != 0) return 1;
  if (getsockname(server, (struct sockaddr*)&address, &size) != 0) return 1;
  fprintf(stderr, "address: %s\n", inet_ntoa(address.sin_addr));
  write_to_null(NULL);
}
"""


@pytest.fixture
def crash(spotter_json):
    """Builds the service in one of three ways, runs it, and returns the error."""

    def build_and_run(kind):
        Path("service.c").write_text(SERVICE)
        flags = ["-static"] if kind == "static" else []
        subprocess.check_call(["gcc", "-g", *flags, "service.c", "-o", "service"])
        if kind == "patched":
            # A longer name for the same loader has to move, to the end of the file.
            loader = "/lib64/././ld-linux-x86-64.so.2"
            subprocess.check_call(["patchelf", "--set-interpreter", loader, "service"])
            assert Path("service").read_bytes().index(loader.encode()) > 2 << 20
        error = spotter_json("run", "--device=cpu", "--", "./service", status=1)["error"]
        assert (error["cause"], error["signal"]) == ("CRASHED", "SIGSEGV")
        return error

    return build_and_run


@pytest.mark.parametrize("kind", ["plain", "patched"])
def test_the_stack_names_the_function_and_its_file(crash, kind):
    innermost = crash(kind).get("stack", "").partition("\n")[0]
    assert "write_to_null" in innermost
    assert "service.c" in innermost


@pytest.mark.parametrize("kind", ["plain", "patched"])
def test_the_service_is_confined_to_loopback(crash, kind):
    assert crash(kind)["stderr_tail"] == "address: 127.0.0.1\n"


def test_a_static_service_gives_no_stack_and_the_hint_says_why(crash):
    error = crash("static")
    assert not error.get("stack")
    assert "no stack" in error["hint"]
    assert "linked statically" in error["hint"]
    # The hint states the reason, and is no list of guesses.
    assert "no stack if" not in error["hint"]
