"""Who owns a batch, how much memory a feed takes, and every way of leaving an epoch."""

import gc
import os
import sys
import weakref

import numpy as np
import pytest
from feeding import JOBS, ON_THE_CPU

import brim
from card.harness import run
from running import MIB, finish


def test_a_kept_batch_is_never_overwritten():
    table = np.arange(100_000).reshape(-1, 10)
    feed = brim.Feed(table, 4, shuffle=False)
    kept = next(iter(feed))[1, 2:]
    addresses = {batch.ctypes.data for batch in feed}
    everything = list(feed)
    del feed
    assert len(addresses) < 100
    assert kept.tolist() == list(range(12, 20))
    assert np.array_equal(np.concatenate(everything), table)


@pytest.mark.parametrize("source", ["arrays", "generator", "records"])
def test_a_kept_column_holds_no_other(tmp_path, source):
    image, rows = np.ones(250_000, np.uint8), 1000
    if source == "arrays":
        feed = brim.Feed((np.broadcast_to(image, (rows, len(image))), np.arange(rows)), 4)
    elif source == "generator":
        feed = brim.Feed(lambda: ((image, i) for i in range(rows)), 4, shuffle=False)
    else:
        paths = brim.write_tfrecords(tmp_path / "a", {"x": [image.tobytes()] * 10, "y": range(10)})
        feed = brim.TFRecords(paths * (rows // 10), None, 4, structure=("x", "y"))

    def resident():
        with open("/proc/self/statm") as figures:
            return int(figures.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before = resident()
    labels = [y for _, y in feed]
    assert resident() - before < 64 * MIB
    expected = np.arange(rows) // 100 if source == "records" else np.arange(rows)
    np.testing.assert_array_equal(np.sort(np.concatenate(labels)), expected)


def test_an_iterator_keeps_the_data_alive_and_a_batch_does_not():
    table = np.arange(10**6)
    watched = weakref.ref(table)
    batches = iter(brim.Feed(table, 10, shuffle=False))
    del table
    batch = next(batches)
    assert watched() is not None
    del batches
    assert watched() is None
    assert batch.tolist() == list(range(10))


def test_epochs_of_one_feed_can_run_together():
    feed = brim.Feed(np.arange(5000), 8)
    first, second = np.concatenate(list(zip(feed, feed)), axis=1)
    assert sorted(first) == sorted(second) == list(range(5000))
    assert first.tolist() != second.tolist()


def test_a_dropped_feed_closes_its_files(tmp_path, either_size):
    np.savez_compressed(tmp_path / "a.npz", x=np.arange(999))
    np.save(tmp_path / "a.npy", np.arange(999))
    gc.collect()
    before = os.listdir("/proc/self/fd")
    next(iter(brim.Feed((tmp_path / "a.npz", tmp_path / "a.npy"))))
    assert os.listdir("/proc/self/fd") == before


@pytest.mark.parametrize("source", ["array", "generator"])
def test_break_ctrl_c_fork_and_exit_neither_hang_nor_leak(source):
    result = run([sys.executable, JOBS / "leaving.py", source], ON_THE_CPU, timeout=120)
    assert (result.returncode, result.stdout) == (7, "")


@pytest.mark.parametrize("gigabytes", [1, 10])
def test_memory_does_not_grow_with_the_data(tmp_path, gigabytes):
    output = finish([sys.executable, JOBS / "peak.py", tmp_path, gigabytes], ON_THE_CPU)
    peaks = dict(line.split() for line in output.splitlines())
    assert len(peaks) == 6
    assert all(int(peak) < 128 * MIB for peak in peaks.values()), peaks


def test_a_feed_imports_no_framework():
    code = "import brim, sys; list(brim.Feed(range(3))); print(*sys.modules)"
    modules = set(finish([sys.executable, "-c", code], ON_THE_CPU).split())
    assert not modules & {"tensorflow", "keras", "h5py", "pandas", "ml_dtypes", "pyarrow", "zarr"}


def test_a_gigabyte_that_must_be_decoded_is_not_kept_in_memory(tmp_path):
    output = finish([sys.executable, JOBS / "peak_decoding.py", tmp_path], ON_THE_CPU)
    peaks = dict(line.split() for line in output.splitlines() if not line.startswith("brim:"))
    assert len(peaks) == 6
    assert all(int(peak) < 256 * MIB for peak in peaks.values()), peaks
