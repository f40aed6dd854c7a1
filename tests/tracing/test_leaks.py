"""Jobs that leak, and their clean twins, on the simulated card."""

import sys

import pytest

from card import harness
from running import BRIM, MIB
from tracing.server import JOBS, marked_line
from tracing.traces import Trace, only_device, said

# With the MiB that each step adds, where that is even.
LEAKS = [
    ("torch", "running_sum", 12),
    ("torch", "kept_outputs", 4),
    ("torch", "hook_with_varying_shapes", None),
    ("torch", "growing_tensor", 2),
    ("torch", "validation", None),
    ("torch", "unrolled", None),
    ("jax", "history", 4),
    ("jax", "eager", None),
    ("tensorflow", "retracing", 4),
    ("tensorflow", "kept_gradients", 4),
    ("tensorflow", "sweep", 4),
]


@pytest.mark.parametrize(("framework", "name", "mib"), LEAKS)
def test_the_report_finds_the_leak_and_its_line_and_clears_the_twin(server, framework, name, mib):
    jobs = server(framework, traced=True)
    jobs.run(name, True)
    device = only_device("report", jobs.trace)
    steps = device["growth"]["step"]
    assert steps["verdict"] == "grows"
    assert mib in (None, round(steps["bytes_each"] / MIB))
    if line := marked_line(framework, name):
        assert device["leak_line"] == line
        assert f"What piles up is made at {line}." in said("report", jobs.trace)
    jobs.run(name, False)
    device = only_device("report", jobs.trace)
    assert device["growth"]["step"]["verdict"] in ("steady", "uneven")
    assert "grows" not in [series["verdict"] for series in device["growth"].values()]
    assert device["leak_line"] is None


@pytest.mark.parametrize(
    ("framework", "name", "limit", "step"),
    [
        ("torch", "running_sum", "30M", "12.0 MiB with each call of Sequential"),
        ("torch", "hook_with_varying_shapes", "40M", "MiB with each step of SGD"),
        ("torch", "unrolled", "40M", "MiB with each step of SGD"),
        ("jax", "history", "12M", "4.0 MiB with each call of step"),
        ("tensorflow", "retracing", "16M", "4.0 MiB with each call of step"),
    ],
)
def test_a_job_that_overflows_by_a_leak_is_told_with_no_trace(server, framework, name, limit, step):
    jobs = server(framework, traced=False)
    told, closing = jobs.run(name, True, BRIM_LIMIT=limit).split("overflowed by up to")
    assert told.count("seems to leak") == 1
    assert f"{step} at in_{framework}.py:" in told
    assert "For full speed, stop the leak" in closing
    twin = jobs.run(name, False, BRIM_LIMIT=limit)
    assert "overflowed by up to" in twin
    assert "seems to leak" not in twin


def test_a_trace_finds_the_leak_while_pytorch_offloads(server):
    jobs = server("torch", traced=True)
    for name in "unrolled", "kept_outputs":
        for leaks in True, False:
            assert "copies that offloading keeps" in jobs.run(name, leaks, BRIM_LIMIT="40M")
            device = only_device("report", jobs.trace)
            assert (device["growth"]["step"]["verdict"] == "grows") == leaks
            assert device["leak_line"] == (marked_line("torch", name) if leaks else None)


@pytest.mark.parametrize(
    ("framework", "name", "limit"),
    [("jax", "working", "10M"), ("tensorflow", "eager", "60M")],
)
def test_so_is_one_that_marks_no_steps(server, framework, name, limit):
    jobs = server(framework, traced=False)
    told, closing = jobs.run(name, True, BRIM_LIMIT=limit).split("overflowed by up to")
    assert told.count("may leak") == 1
    assert "For full speed, stop the leak" in closing
    twin = jobs.run(name, False, BRIM_LIMIT=limit)
    assert "overflowed by up to" in twin
    assert "may leak" not in twin
    assert "stop the leak" not in twin


def test_one_that_looks_like_loading_is_told_as_it_ends(server):
    jobs = server("jax", traced=False)
    assert "For full speed, stop the leak" in jobs.run("eager", True, BRIM_LIMIT="10M")
    assert "stop the leak" not in jobs.run("eager", False, BRIM_LIMIT="10M")


@pytest.mark.parametrize(("passes", "options"), [(300, []), (60, ["--overflow", "128M"])])
def test_or_once_it_has_gone_on_for_long_or_is_refused(card, passes, options):
    """Its cache hides all but its misses, as CuPy's does."""
    for leaks in True, False:
        job = [sys.executable, JOBS / "misses.py", passes if leaks else 60, leaks]
        output = harness.run([BRIM, "run", *options, "--", *job], card(64)).stdout
        assert "overflows to host memory" in output
        assert output.count("may leak") == leaks, output
        assert ("stop the leak" in output) == (leaks and not options), output


@pytest.mark.parametrize(
    ("framework", "job"),
    [("jax", ["loading"]), ("jax", ["like_arrays", 80]), ("torch", ["like_layers"])],
)
def test_a_model_that_overflows_as_it_loads_is_no_leak(server, framework, job):
    output = server(framework, traced=False).run(*job, BRIM_LIMIT="30M")
    assert "overflowed by up to" in output
    assert "may leak" not in output
    assert "stop the leak" not in output


def steps_of(tmp_path, steps, kept_bytes, frees=True):
    """Each step has six like layers, and one block of a size of its own."""
    trace = Trace()
    for step in range(steps):
        start = (step + 1) << 32
        trace.add("allocate", start, 3 * MIB)
        for layer in range(1, 7):
            trace.add("allocate", start + (layer << 24), MIB)
        trace.add("allocate", start + (1 << 30), kept_bytes)
        for layer in range(7 * frees):
            trace.add("free", start + (layer << 24))
    return only_device("report", trace.save(tmp_path / "trace"))["growth"]["step"]


def test_steps_are_found_from_repetition_alone(tmp_path):
    leaking = steps_of(tmp_path, 300, 4096)
    assert (leaking["verdict"], leaking["count"], leaking["bytes_each"]) == ("grows", 300, 4096)
    assert steps_of(tmp_path, 300, 0)["verdict"] == "steady"
    assert steps_of(tmp_path, 300, 4096, frees=False)["verdict"] == "undetermined"


def test_the_inputs_of_queued_steps_are_no_leak(tmp_path):
    trace = Trace()
    for step in range(1, 20):
        trace.add("allocate", step << 30, MIB).add("held", 1, MIB).add("step")
    growth = only_device("report", trace.save(tmp_path / "trace"))["growth"]
    assert growth["step"]["verdict"] == "steady"


def test_calls_whose_peaks_rise_grow(tmp_path):
    trace = Trace().add("allocate", 0, MIB)
    for call in range(1, 8):
        trace.add("begin", text=b"predict").add("allocate", 1 << 32, call * 8 * MIB)
        trace.add("free", 1 << 32).add("end", text=b"predict")
    output = said("report", trace.save(tmp_path / "trace"))
    assert "The peak grows by 8.0 MiB from predict to predict." in output
