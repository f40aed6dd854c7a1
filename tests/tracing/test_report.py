"""What `brim report` finds."""

import collections
import random
import re
import sys

import pytest

from card.harness import ROOT
from running import BRIM, MIB, finish
from tracing.traces import (
    DIRECT,
    HANDLE,
    HERE,
    STORED,
    STORED_2,
    STORED_NAMES,
    Trace,
    answer,
    command,
    only_device,
    said,
)

MANUAL = (ROOT / "docs" / "tracing.md").read_text()


@pytest.mark.parametrize("seed", range(8))
def test_the_peak_is_what_a_plain_model_finds(seed, tmp_path):
    chance = random.Random(seed)
    trace, live, peaks, most = Trace(), [{}, {}], [{}, {}], [0, 0]

    def total(blocks, part=0):
        return sum(block[part] for block in blocks.values())

    for _ in range(3000):
        device = chance.randrange(2)
        blocks, address = live[device], (device << 40) + chance.randrange(60) * MIB
        trace.add("device", size=device)
        size, on_host = blocks.get(address, (1024 << chance.randrange(4), None))
        part = size * chance.randrange(3) // 2
        if on_host is None:
            if 0 < part < size:
                trace.add("split", size=part)
            trace.add("allocate", address, size, overflow=part > 0)
            blocks[address] = size, part
        elif chance.random() < 0.6:
            trace.add("free", address, blocks.pop(address)[0])
        elif on_host == 0 and size > 1024:
            trace.add("discard", address, size // 2)
            blocks[address] = size // 2, 0
        elif peaks[device] != blocks:
            trace.add("move", address, part)
            blocks[address] = size, part
        if total(blocks) > total(peaks[device]):
            peaks[device] = dict(blocks)
        most[device] = max(most[device], total(blocks, 1))
    devices = answer("report", trace.save(tmp_path / "trace"))["devices"]
    assert [device["device"] for device in devices] == [0, 1]
    assert [device["peak_overflowed_bytes"] for device in devices] == most
    for device, peak in zip(devices, peaks):
        sizes = {row["size_bytes"]: row["blocks"] for row in device["sizes_at_peak"]}
        assert sizes == collections.Counter(size for size, _ in peak.values())
        assert device["peak"]["overflowed_bytes"] == total(peak, 1)
        assert sum(row["overflowed_bytes"] for row in device["sizes_at_peak"]) == total(peak, 1)


def test_a_handle_is_no_address(tmp_path):
    trace = Trace().add("allocate", MIB, MIB).add("stream", size=HANDLE).add("allocate", MIB, MIB)
    path = trace.add("stream").add("reset", 0, 4 * MIB).save(tmp_path / "trace")
    device = only_device("report", path)
    assert (device["peak_bytes"], device["live_at_end_bytes"]) == (2 * MIB, MIB)


def assert_tells_of_the_moves(path):
    device = only_device("report", path)
    peak = device["peak"]
    assert (peak["live_bytes"], peak["plain_bytes"]) == (610 * MIB, 310 * MIB)
    assert peak["live_bytes"] - peak["overflowed_bytes"] <= peak["budget_bytes"] < 470 * MIB
    assert device["moved_to_host_bytes"] > 0
    assert device["moved_to_card_bytes"] > device["moved_to_host_bytes"]
    assert device["last_move"]["overflowed_bytes"] == 0
    assert "and left 0 B in host memory" in said("report", path)
    return device


def test_a_stored_trace_of_format_2_opens():
    """It is of jobs/moves.py."""
    assert_tells_of_the_moves(STORED_2)


def test_a_stored_trace_with_names_opens():
    """It is of kept_outputs in jobs/in_torch.py, within a limit of 200 MiB."""
    device = only_device("report", STORED_NAMES)
    assert device["growth"]["step"]["bytes_each"] == 4 * MIB
    assert device["tensors"]["holders"][0]["line"] == device["leak_line"] is not None


def test_split_blocks_and_moves_are_told(card, tmp_path):
    job = [sys.executable, HERE / "jobs" / "moves.py"]
    output = finish([BRIM, "run", "--quiet", "--trace", tmp_path / "trace", *job], card(512))
    device = assert_tells_of_the_moves(tmp_path / "trace")
    assert output == f"{device['peak_overflowed_bytes']} 0\n"


def test_the_largest_sizes_lead_and_all_add_up():
    text = "".join(f"a {i} {i * 7 % 25 + 1}\n" for i in range(25))
    rows = only_device("report", "-", input=text.encode())["sizes_at_peak"]
    assert [row["size_bytes"] for row in rows] == [*range(25, 15, -1), None]
    assert sum(row["total_bytes"] for row in rows) == 325


def test_a_dead_context_takes_its_blocks(tmp_path):
    trace = Trace()
    for address in 1, 2, 3:
        trace.add("allocate", address * MIB, 512)
    trace.add("reset", MIB, 2 * MIB)
    assert only_device("report", trace.save(tmp_path / "trace"))["live_at_end_bytes"] == 512


def test_events_without_their_other_half_are_owned_up_to(tmp_path):
    trace = Trace().add("free", MIB, 256).add("allocate", MIB, 256).add("allocate", MIB, 512)
    output = said("report", trace.save(tmp_path / "trace"))
    assert "The peak was 512 B" in output
    assert "lacks the other half of 2 events" in output


def test_models_that_pile_up_from_fit_to_fit(tmp_path):
    trace = Trace()
    for model in range(1, 6):
        trace.add("allocate", model << 30, 20 * MIB).add("begin", text=b"fit")
        for epoch in 1, 2, 3:
            trace.add("begin", size=epoch, text=b"epoch")
            trace.add("begin", text=b"evaluate").add("end", text=b"evaluate")
            trace.add("end", size=epoch, text=b"epoch")
        trace.add("end", text=b"fit")
    path = trace.save(tmp_path / "trace")
    verdicts = {k: v["verdict"] for k, v in only_device("report", path)["growth"].items()}
    assert list(verdicts.values()) == ["steady", "grows", *["undetermined"] * 3]
    assert "nothing overflowed. Memory grows by 20.0 MiB from fit to fit." in said("report", path)


def test_a_frameworks_cache_is_not_passed_off_as_tensors(tmp_path):
    trace = Trace().add("allocate", 1 << 30, 30 * MIB).add("stream", size=DIRECT)
    assert "cuMemAlloc" not in said("report", trace.add("allocate", 0, MIB).save(tmp_path / "a"))
    trace = Trace().add("allocate", 1 << 30, MIB).add("stream", size=DIRECT)
    path = trace.add("allocate", 0, 20 * MIB).save(tmp_path / "b")
    assert "20.0 MiB of it came from cuMemAlloc" in said("report", path)
    assert only_device("report", path)["peak"]["plain_bytes"] == 20 * MIB


def test_with_no_marks_it_gives_the_peak_of_each_quarter(tmp_path):
    trace = Trace().add("allocate", 0, MIB).add("allocate", MIB, 8 * MIB).add("free", MIB)
    trace.add("allocate", MIB, 2 * MIB, delay=60_000).add("allocate", 4 * MIB, MIB, delay=40_000)
    output = said("report", trace.save(tmp_path / "trace"))
    assert "Undetermined." in output
    assert "quarters are 9.0 MiB, 1.0 MiB, 3.0 MiB and 4.0 MiB." in output


def test_a_command_line_cannot_drive_the_terminal(tmp_path):
    path = Trace(b"job \x1b[2J\xff\n").save(tmp_path / "trace")
    assert said("report", path).endswith("job ?[2J??")
    assert answer("report", path)["trace"]["command"] == "job ?[2J??"


def assert_tells_of_the_leaky_fit(path):
    device = only_device("report", path)
    epochs = device["growth"]["epoch"]
    assert (epochs["verdict"], round(epochs["bytes_each"] / MIB)) == ("grows", 6)
    assert [end["number"] for end in epochs["ends"]] == [5, 6, 7, 8, 9, 10]
    assert [kind["count"] for kind in device["growth"].values()][:4] == [6, 2, 1, 1]
    assert device["peak_overflowed_bytes"] > 0
    assert "Blocks of 6.0 MiB pile up." in said("report", path)
    return device


def test_a_stored_trace_of_format_1_still_opens():
    """It is of jobs/leaky_fit.py. Never make it again: add another for a new format."""
    device = assert_tells_of_the_leaky_fit(STORED)
    assert device["peak"]["where"] == "in epoch 10 of fit 2"
    assert (device["peak_bytes"], device["allocations"]) == (184653568, 1753)


def test_keras_marks_its_calls_and_epochs(card, either_keras, tmp_path):
    path = tmp_path / "trace"
    job = [either_keras, HERE / "jobs" / "leaky_fit.py"]
    finish([BRIM, "run", "--limit=120M", "--trace", path, "--", *job], card(512))
    assert assert_tells_of_the_leaky_fit(path)["leak_line"].endswith("leaky_fit.py:15")
    trace = answer("report", path)["trace"]
    assert (trace["cut_off"], trace["unpaired_events"]) == (False, 0)
    whole = path.read_bytes()
    first_fit = whole[: whole.index(b"\x03fit", whole.index(b"\x03fit") + 1) + 4]
    assert only_device("report", "-", input=first_fit)["growth"]["epoch"]["verdict"] == "steady"


def test_a_pytorch_job_shows_its_cache_and_what_overflowed(others, others_card, tmp_path):
    path = tmp_path / "trace"
    code = """
import torch
kept = [torch.empty(60 << 20, dtype=torch.uint8, device="cuda") for _ in range(5)]
print("reserved", torch.cuda.max_memory_reserved())
"""
    job = [BRIM, "run", "--limit=200M", "--trace", path, "--", others, "-c", code]
    output = finish(job, others_card(1024))
    device = only_device("report", path)
    assert f"reserved {device['peak_bytes']}" in output
    assert 100 * MIB <= device["peak_overflowed_bytes"] <= 106 * MIB
    assert "These blocks are the framework's cache" in said("report", path)
    foretold = only_device("replay", path, "--limit=200M")
    assert foretold["peak_overflowed_bytes"] == device["peak_overflowed_bytes"]


def test_the_manual_names_every_field():
    def names(value):
        if isinstance(value, dict):
            return set(value).union(*map(names, value.values()))
        return set().union(*map(names, value)) if isinstance(value, list) else set()

    named = set(re.findall(r"`(\w[\w ]*)`", MANUAL))
    assert (
        names([answer("report", STORED), answer("report", STORED_NAMES), answer("replay", STORED)])
        <= named
    )


@pytest.mark.parametrize("name", ["report", "replay"])
def test_the_manual_shows_what_is_printed(name):
    shown = MANUAL.split(f"$ brim {name} job.trace\n")[1].split("...\n")[0]
    assert command(name, STORED_NAMES, text=True).stdout.startswith(shown)
