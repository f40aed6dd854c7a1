"""How a job comes by its rung."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from checking import JOB, SPLIT, WHOLE, check, job, job_command, outcome_of, remembered

from card.harness import LIBRARIES, ROOT
from running import BRIM, finish

CUDA_13 = {"driver_version": 13000}


def records_in(env):
    return list(Path(env["XDG_CACHE_HOME"]).glob("*/checks/*"))


def counting_checks(env, directory):
    """The loader then writes a file for each process, which names the program."""
    return env | {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(directory / "loader")}


def with_files(env, directory, **files):
    """Replaces files of /proc and /sys, by their last names."""
    others = Path(tempfile.mkdtemp(dir=directory))
    for name, text in files.items():
        (others / name).write_text(text)
    preload = ROOT / "build/dev/tests/check/libother_files.so"
    return env | {"LD_PRELOAD": str(preload), "OTHER_FILES": str(others)}


def trials_in(directory):
    return sum("brim-trial" in log.read_text() for log in directory.glob("loader.*"))


def test_the_first_job_checks_in_silence_and_the_next_does_not(machine, tmp_path):
    assert job(machine()) == (SPLIT, [])
    assert remembered(machine()) == ["moves"]
    assert job(counting_checks(machine(), tmp_path)) == (SPLIT, [])
    assert trials_in(tmp_path) == 0


@pytest.mark.parametrize(
    ("settings", "fault", "why"),
    [
        ({"host_handles": 1}, "", "nodes: making a host page gave CUDA_ERROR_INVALID_VALUE"),
        ({"host_handles": 2}, "", "nodes: it crashed in cuMemCreate: Segmentation fault"),
        ({"host_handles": 3}, "", "nodes: a host page gave wrong bytes"),
        # A driver for CUDA 13 chooses the node, so there the pool makes the first page.
        ({"host_handles": 1, **CUDA_13}, "", "split: the driver would not make or map a host page"),
        ({"host_handles": 2, **CUDA_13}, "", "split: it crashed in cuMemAllocAsync"),
        ({"host_handles": 3, **CUDA_13}, "", "split: a block gave back other bytes"),
        (CUDA_13, "loads", "kernels: a kernel from a split block to card memory gave wrong values"),
        ({}, "atomics", "atomics: additions in a split block were lost"),
    ],
)
def test_a_bad_card_ends_on_the_pinned_rung_with_one_line(machine, settings, fault, why):
    env = machine(**settings) | {"CARD_KERNEL_FAULT": fault}
    on_host, (line,) = first = job(env)
    assert on_host == WHOLE
    assert f"failed the check (host-pages/{why}" in line
    assert remembered(env) == ["pinned"]
    assert why in finish([BRIM, "status"], env)
    assert job(env) == first


def test_ranks_run_one_check_between_them(machine, tmp_path):
    # This card's check is a single trial.
    env = counting_checks(machine(host_handles=2, **CUDA_13), tmp_path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    ranks = [subprocess.Popen(job_command(), env=env, **pipes) for _ in range(6)]
    assert [outcome_of(rank.communicate()[0])[0] for rank in ranks] == [WHOLE] * 6
    assert trials_in(tmp_path) == 1


@pytest.mark.parametrize(
    ("variables", "code", "why"),
    [
        ({"CARD_KERNEL_FAULT": "all"}, JOB, "wrong values even on the card's own memory"),
        # The job has its card, and the check's processes then find a smaller one.
        ({}, "os.environ['CARD_CONTEXT_MIB'] = '5000'", "no room for another context"),
        ({}, "os.environ['CARD_MIB'] = '6'", "the card is too full"),
        ({}, "os.environ['CUDA_VISIBLE_DEVICES'] = '1'", "CUDA_VISIBLE_DEVICES has changed"),
    ],
)
def test_a_check_that_could_not_run_is_not_remembered(machine, variables, code, why):
    code = code if code == JOB else f"from check.job import *; start(); {code}; overflow()"
    on_host, (line,) = job(machine(devices=2) | variables, code=code)
    assert on_host == WHOLE
    assert "could not be checked" in line
    assert why in line
    assert remembered(machine(devices=2)) == [None, None]


def test_install_checks_the_card_that_the_job_chose_late(machine):
    code = "import brim, os; brim.install(limit='16M'); os.environ['CUDA_VISIBLE_DEVICES'] = '2';"
    assert outcome_of(finish([sys.executable, "-c", code + JOB], machine(devices=3))) == (SPLIT, [])
    assert remembered(machine(devices=3)) == [None, None, "moves"]


def test_a_job_that_ignores_its_children_and_forks_meanwhile(machine):
    """The forked children outlive the check, and must not keep its lock or its answer."""
    code = """
import signal, subprocess, sys, threading, time
from check.job import *
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
until_parent_ends, held = os.pipe()
worker = threading.Thread(target=overflow)
worker.start()
for _ in range(10):
    time.sleep(0.02)
    if os.fork() == 0:
        os.close(held)
        os.read(until_parent_ends, 1)
        os._exit(0)
worker.join()
subprocess.run([sys.executable, "-c", "from check.job import *; overflow()"], timeout=30)
"""
    output = finish(job_command(code=code), machine())
    assert output.count(f"on the host: {SPLIT}\n") == 2


@pytest.mark.parametrize("option", ["--overflow-to=pinned", "--overflow=off"])
def test_a_job_with_no_use_for_host_pages_runs_no_check(machine, option):
    code = "from command.allocate import allocate; assert allocate(2) == 0"
    assert finish(job_command(option, code=code), machine()) == ""
    assert not records_in(machine())


def test_the_answer_holds_only_where_it_was_found(machine, tmp_path):
    env = machine(devices=2)
    job(env)
    assert remembered(env) == ["moves", None]
    assert remembered(env | {"CUDA_VISIBLE_DEVICES": "1,0"}) == [None, "moves"]
    assert remembered(machine(driver_version=12080)) == [None]
    shutil.copy(LIBRARIES / "libcuda.so.1", tmp_path)
    assert remembered(env | {"LD_LIBRARY_PATH": str(tmp_path)}) == [None, None]

    assert remembered(with_files(env, tmp_path)) == ["moves", None]
    status = Path("/proc/self/status").read_text()
    changes = [
        {"boot_id": "another\n"},
        {"version": "NVRM version: 1\n"},
        {"status": status + "Seccomp_filters:\t9\n"},
        {"status": status.replace("CapEff:\t0", "CapEff:\t1")},
        {"status": status.replace("Mems_allowed_list:\t", "Mems_allowed_list:\t63,")},
    ]
    for files in changes:
        assert remembered(with_files(env, tmp_path, **files)) == [None, None], files


def test_pages_go_only_to_the_nodes_that_passed(machine, tmp_path):
    """The card has nodes 0 to 2, of 6 MiB each. Node 1 is not allowed, and node 5 has no CPU."""
    env = machine(numa_nodes=3, numa_node_mib=6)
    env = with_files(env, tmp_path, status="Mems_allowed_list:\t0,2-5\n", has_cpu="0-4\n")
    assert job(env) == (SPLIT, [])
    (record,) = records_in(env)
    assert "pages,moves@5 " in record.read_text()
    assert check(env)[1][0]["rows"]["host-pages/nodes"] == ("pass", "2 of 4 NUMA nodes")


def test_a_crash_on_one_node_leaves_the_others_to_try(machine, tmp_path):
    env = with_files(
        machine(host_handles=2, numa_nodes=3),
        tmp_path,
        status="Mems_allowed_list:\t0-2\n",
        has_cpu="0-2\n",
    )
    assert job(counting_checks(env, tmp_path))[0] == WHOLE
    assert trials_in(tmp_path) == 4  # the last finds no node left


def test_under_mps_pages_stay_where_they_are(machine):
    on_host, (line,) = job(machine(mps=1))
    assert on_host == SPLIT
    assert "moves/out-and-back: brim moved no page" in line
    assert (remembered(machine(mps=1)), remembered(machine())) == (["host-pages"], [None])


def test_a_damaged_record_is_made_again_and_old_ones_go(machine):
    env = machine(devices=2)
    job(env)
    (record,) = records_in(env)
    whole = record.read_bytes()
    for damaged in (
        b"",
        whole[: whole.rindex(b",")],
        whole.replace(b"moves", b"\xff"),
        b"x" * 9999,
    ):
        record.write_bytes(damaged)
        assert remembered(env) == [None, None]
    assert job(env) == (SPLIT, [])
    assert record.read_bytes() == whole

    os.utime(record, (0, 0))
    job(env | {"CUDA_VISIBLE_DEVICES": "1"})
    assert remembered(env) == [None, "moves"]


@pytest.mark.parametrize(("exclusive", "expected"), [(0, None), (1, "moves")])
def test_an_exclusive_card_is_checked_before_the_job_has_its_context(machine, exclusive, expected):
    env = machine(exclusive=exclusive)
    finish(job_command(code="from check.job import *; start()"), env)
    assert remembered(env) == [expected]


def test_xla_gets_no_host_pages_where_its_graphs_cannot_cross_a_seam(machine, tmp_path):
    env = machine(graph_seams=1)
    plugin = shutil.copy(
        ROOT / "build/dev/tests/check/libother_files.so", tmp_path / "xla_cuda_plugin.so"
    )
    with_xla = f"import ctypes; ctypes.CDLL('{plugin}'); {JOB}"
    assert job(env) == (SPLIT, [])
    on_host, (line,) = job(env, code=with_xla)
    assert (on_host, "uncut/graph-node" in line) == (WHOLE, True)
    without_graphs = env | {"XLA_FLAGS": "--xla_gpu_enable_command_buffer="}
    assert job(without_graphs, code=with_xla) == (SPLIT, [])


def test_without_the_shim_to_cut_copies_no_block_is_split(machine):
    code = "from check.job import *; overflow_by_the_c_library()"
    output = finish([sys.executable, "-c", code], machine() | {"BRIM_LIMIT": "16M"})
    assert outcome_of(output) == (WHOLE, [])


def test_a_card_whose_aliases_disagree_gets_no_stitches(machine):
    env = machine() | {"CARD_KERNEL_FAULT": "aliases"}
    on_host, (line,) = job(env)
    assert on_host == SPLIT
    assert "moves/aliases: a page on the card gave other values" in line
    assert remembered(env) == ["host-pages"]
