"""Compiles a kernel that adds two vectors, checks its results, and times it.

A kernel is C for the CPU, or PTX for a GPU with one thread for each element. Both have this form:

    void add(const float* x, const float* y, float* out, long n)
"""

import ctypes
import functools
import itertools
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

# numpy would import this module at its first use, and so again in each fork of a template.
from numpy.random import default_rng
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# A loaded kernel takes the rows x, y and out, and n. It returns the seconds that it took.
Kernel = Callable[[Floats, int], float]
# A trial has n, and the rows before and after a correct kernel has run.
Trial = tuple[int, Floats, Floats]

# Each trial has new inputs and is checked, so a kernel cannot reuse an answer. The sizes are odd,
# to catch a kernel that forgets the end of a vector. Only the trials of SIZE are timed.
SIZE = 10_007
TRIALS = (1, 301, SIZE, SIZE, SIZE)
# Unused elements surround each array, to catch a kernel that writes outside it.
MARGIN = 256
SHAPE = (3, MARGIN + SIZE + MARGIN)
CC = ["cc", "-O2", "-shared", "-fPIC", "-nostdlib", "-pipe", "-xc", "-"]
CUDA_ERROR_OUT_OF_MEMORY = 2
LIBRARY_NUMBERS = itertools.count()


class CompileError(Exception):
    pass


class CudaError(Exception):
    pass


def load_c(source: str, directory: Path) -> Kernel:
    # Each library needs a new path, because the loader reuses a library whose path it has loaded.
    library = directory / f"kernel-{next(LIBRARY_NUMBERS)}.so"
    # A compiler that is killed leaves its temporary files, so they go where Spotter cleans up.
    variables = os.environ | {"TMPDIR": str(directory)}
    command = [*CC, "-o", str(library)]
    built = subprocess.run(command, input=source.encode(), stderr=subprocess.PIPE, env=variables)
    if built.returncode != 0:
        raise CompileError(built.stderr.decode(errors="replace"))
    try:
        add = ctypes.CDLL(str(library)).add
    except (OSError, AttributeError) as error:
        raise CompileError(str(error)) from None

    def run(arrays: Floats, size: int) -> float:
        arguments = [*(c_void_p(row[MARGIN:].ctypes.data) for row in arrays), ctypes.c_long(size)]
        start = time.perf_counter()
        add(*arguments)
        return time.perf_counter() - start

    return run


def cuda(function: str, *arguments: Any) -> None:
    if code := getattr(driver(), function)(*arguments):
        kind = MemoryError if code == CUDA_ERROR_OUT_OF_MEMORY else CudaError
        raise kind(f"{function} failed with CUDA error {code}")


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def open_gpu() -> None:
    """Gives this thread a CUDA context. The first call in a process is slow."""
    # The driver would otherwise store each candidate's machine code in the user's home.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    context = c_void_p()
    cuda("cuInit", 0)
    cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
    cuda("cuCtxSetCurrent", context)
    gpu_arrays()


@functools.cache
def gpu_arrays() -> c_uint64:
    """Allocates the arrays once, so that a full GPU is not held against some candidate."""
    address = c_uint64()
    cuda("cuMemAlloc_v2", byref(address), c_size_t(np.empty(SHAPE, np.float32).nbytes))
    return address


def load_ptx(source: str, cleanup: ExitStack) -> Kernel:
    module, add = c_void_p(), c_void_p()
    log = ctypes.create_string_buffer(4096)
    # These are CU_JIT_ERROR_LOG_BUFFER and CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES.
    options, values = (ctypes.c_int * 2)(5, 6), (c_void_p * 2)(ctypes.addressof(log), len(log))
    try:
        cuda("cuModuleLoadDataEx", byref(module), source.encode(), 2, options, values)
        cleanup.callback(driver().cuModuleUnload, module)
        cuda("cuModuleGetFunction", byref(add), module, b"add")
    except CudaError as error:
        raise CompileError(f"{error}\n{log.value.decode(errors='replace')}") from None

    def run(arrays: Floats, size: int) -> float:
        host, length, base = c_void_p(arrays.ctypes.data), c_size_t(arrays.nbytes), gpu_arrays()
        cuda("cuMemcpyHtoD_v2", base, host, length)
        rows = (base.value + row[MARGIN:].ctypes.data - arrays.ctypes.data for row in arrays)
        arguments = [c_uint64(value) for value in (*rows, size)]
        pointers = (c_void_p * 4)(*map(ctypes.addressof, arguments))
        start = time.perf_counter()
        cuda("cuLaunchKernel", add, size // 256 + 1, 1, 1, 256, 1, 1, 0, None, pointers, None)
        cuda("cuCtxSynchronize")
        seconds = time.perf_counter() - start
        cuda("cuMemcpyDtoH_v2", host, base, length)
        return seconds

    return run


def make_trials(seed: int) -> list[Trial]:
    generator, trials = default_rng(seed), []
    for size in TRIALS:
        arrays = generator.standard_normal(SHAPE, np.float32)
        expected = arrays.copy()
        x, y, out = expected[:, MARGIN : MARGIN + size]
        out[:] = x + y
        trials.append((size, arrays, expected))
    return trials


def check(kernel: Kernel, trials: list[Trial]) -> dict[str, Any]:
    times = []
    for size, arrays, expected in trials:
        seconds = kernel(arrays, size)
        if not np.array_equal(arrays, expected):
            return {"verdict": "wrong"}
        if size == SIZE:
            times.append(seconds)
    return {"verdict": "correct", "seconds": min(times)}


def judge(source: str, seed: int, on_cuda: bool, directory: Path) -> dict[str, Any]:
    """Returns the verdict and its details. A bad kernel may kill this process, or never return.

    With `on_cuda`, call open_gpu() first.
    """
    # The references come first, because a kernel can change how this process rounds.
    trials = make_trials(seed)
    with ExitStack() as cleanup:
        try:
            kernel = load_ptx(source, cleanup) if on_cuda else load_c(source, directory)
            return check(kernel, trials)
        except CompileError as error:
            return {"verdict": "does not compile", "message": str(error)}
        except MemoryError as error:
            return {"verdict": "exhausts memory", "message": str(error)}
