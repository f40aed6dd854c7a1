"""CuPy 12 links the runtime as a library, so it alone can run on the simulated card."""

import pytest
from releases import interpreter, machine

from card.harness import JOBS, run
from running import BRIM, finish, said_by_brim

FILL = """
import cupy, numpy
kept = [cupy.asarray(numpy.full(4 << 20, mark, "i4")) for mark in range(12)]
assert all((array.get() == mark).all() for mark, array in enumerate(kept))
"""
REPORT = """
import brim
print("MiB", brim.stats().peak_reserved >> 20, cupy.get_default_memory_pool().get_limit() >> 20)
"""


@pytest.fixture
def oldest():
    return interpreter("torch-2.0")


def with_libraries(python, env):
    """What the preloaded stand-ins lack must be found in NVIDIA's own."""
    found = python.parents[1].glob("lib/*/site-packages/nvidia/*/lib")
    return env | {"LD_LIBRARY_PATH": ":".join([*map(str, found), env["LD_LIBRARY_PATH"]])}


def test_it_fails_without_brim_and_flushes_and_overflows_with_it(oldest):
    assert (
        "OutOfMemoryError"
        in run([oldest, "-c", FILL], with_libraries(oldest, machine(11, 128))).stdout
    )
    job = [BRIM, "run", oldest, JOBS / "in_cupy.py", 192]
    assert "passed flushes" in finish(job, with_libraries(oldest, machine(11, 192)))


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("import cupy; cupy.get_default_memory_pool().set_limit(64 << 20)", {}),
        ("", {"CUPY_GPU_MEMORY_LIMIT": "6.25%"}),
    ],
)
def test_its_own_limit_bounds_the_card(oldest, code, settings):
    env = with_libraries(oldest, machine(11, 1024)) | settings
    assert "MiB 64 64" in finish([BRIM, "run", oldest, "-c", code + FILL + REPORT], env)


def test_cupy_13_takes_brims_pool():
    code = "import cupy; print(type(cupy.cuda.get_allocator().__self__).__module__)"
    output = finish([BRIM, "run", interpreter("torch-2.8"), "-c", code], machine(12, 64))
    assert "brim._frameworks.cupy" in output.splitlines()
    assert not said_by_brim(output)


LOOP = """
import cupy
kept = []
for _ in range(700):
    working = [cupy.empty(1 << 18, "f4") for _ in range(4)]
    kept = [*{}, working.pop()]
"""


@pytest.mark.parametrize("leaks", [True, False])
def test_a_loop_that_leaks_is_told(oldest, leaks):
    job = [BRIM, "run", oldest, "-c", LOOP.format("kept" if leaks else "kept[-100:]")]
    told, closing = finish(job, with_libraries(oldest, machine(11, 64))).split("overflowed by")
    assert told.count("may leak") == leaks
    assert not leaks or "stop the leak" in closing
