"""Shuffled epochs over arrays: brim.Feed beside its tuned peers and a bare C loop.

Speeds are GB/s of batches, the best of a few rounds in which the loaders take turns. Every peer is
given whole batches of shuffled indices, and gathers. The target is twice the best of tf.data, the
DataLoader and the NumPy loop or, if that is past the ceiling, 85% of the ceiling. For tiny data and
batches of one row, it is the best peer. PyTorch runs in the interpreter that --torch names, since
it need not be installed beside TensorFlow. Files go to TMPDIR, which must be on a disk.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import importlib.util
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, NamedTuple

import feeding
import numpy as np
from feeding import THREADS, print_head, print_row

PARTS = 100  # in which a file is written
ROUNDS = 3
SECONDS = 0.15  # of each loader in each round

Arrays = tuple[Any, ...]
Loader = Callable[[], int]  # runs for about SECONDS, and returns the rows that it got through


class Case(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    batch_size: int
    labelled: bool = False
    megabytes: float = 1000

    def arrays(self) -> Arrays:
        row = np.random.default_rng(0).integers(0, 256, self.shape).astype(self.dtype)
        x = np.empty((self.rows, *self.shape), self.dtype)
        x[:] = row
        return (x, np.arange(len(x))) if self.labelled else (x,)

    @property
    def rows(self) -> int:
        return round(self.megabytes * 1e6 / math.prod(self.shape) / np.dtype(self.dtype).itemsize)

    @property
    def size(self) -> str:
        return f"{self.megabytes / 1000:g} GB, {self.rows:,} rows"

    @property
    def is_scaled(self) -> bool:
        return self.dtype == "uint8"

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * 4 + self.labelled * 8

    @property
    def is_tiny(self) -> bool:
        return self.batch_size == 1 or self.megabytes < 1

    def repeats(self) -> int:
        """A small array is gone through many times, so that starting threads does not count."""
        return math.ceil((10 if self.is_tiny else 100) / self.megabytes)


IMAGES = Case("30x30x3 float32, batch 256", (30, 30, 3), "float32", 256)
SHORT_ROWS = Case("32 float32 and a label, batch 256", (32,), "float32", 256, labelled=True)
CASES = [
    Case("30x30x3 float32, batch 32", (30, 30, 3), "float32", 32),
    IMAGES,
    SHORT_ROWS,
    Case("224x224x3 uint8 scaled, batch 64", (224, 224, 3), "uint8", 64),
    Case("30x30x3 float64 to float32, batch 256", (30, 30, 3), "float64", 256),
    Case("28x28 uint8 scaled and a label, batch 128, 47 MB", (28, 28), "uint8", 128, True, 47),
    Case("100 float64 to float32, batch 4096", (100,), "float64", 4096),
    Case("512x512x3 float32, batch 2", (512, 512, 3), "float32", 2),
    Case("720x720x3 float32, batch 3", (720, 720, 3), "float32", 3),
    Case("299x299x3 uint8 scaled, batch 32", (299, 299, 3), "uint8", 32),
    Case("32x32x3 uint8 scaled and a label, batch 512", (32, 32, 3), "uint8", 512, True),
    Case("8 float32 and a label, batch 32, 0.1 MB", (8,), "float32", 32, True, 0.1),
    Case("4 float32 and a label, batch 32, 150 rows", (4,), "float32", 32, True, 0.0024),
    Case("30x30x3 float32, batch 1, 100 MB", (30, 30, 3), "float32", 1, False, 100),
    Case("32 float32 and a label, batch 1, 10 MB", (32,), "float32", 1, True, 10),
]
# The floats in a row, and the rows in a batch, of the files whose first epoch is timed.
ROW_SIZES = [(2, 256), (16, 32), (196, 128), (768, 64), (2700, 256), (37_632, 32), (786_432, 2)]


def looping(epoch: Callable[[], Iterable[Any]]) -> Loader:
    """Runs epoch after epoch, and goes on in the next round from where it stopped."""

    def forever() -> Iterator[Any]:
        while True:
            yield from epoch()

    batches = forever()
    next(batches)

    def load() -> int:
        rows, end = 0, time.perf_counter() + SECONDS
        for batch in batches:
            rows += batch[0].shape[0]
            if time.perf_counter() > end:
                break
        return rows

    return load


def repeating(action: Callable[[], object], rows_each: int) -> Loader:
    def load() -> int:
        rows, end = 0, time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            action()
            rows += rows_each
        return rows

    return load


def make_feed(case: Case, arrays: Arrays) -> Any:
    import brim

    x = brim.Column(arrays[0], "float32", scale=1 / 255 if case.is_scaled else None)
    return brim.Feed((x, *arrays[1:]), case.batch_size)


def from_python(case: Case, arrays: Arrays) -> Loader:
    feed = make_feed(case, arrays)
    return looping(lambda: feed)


def from_c(case: Case, arrays: Arrays) -> Loader:
    feed, epochs = make_feed(case, arrays), case.repeats()
    run = functools.partial(feeding.read_from_c, feed, shuffle=True, epochs=epochs)
    run()
    return repeating(run, epochs * feed.rows)


def take(case: Case, arrays: Arrays, order: Any, start: int) -> Arrays:
    x, *y = (array.take(order[start : start + case.batch_size], 0) for array in arrays)
    if case.is_scaled:
        x = np.multiply(x, np.float32(1 / 255), dtype=np.float32)
    return x.astype(np.float32, copy=False), *y


def numpy_epoch(case: Case, arrays: Arrays) -> Iterator[Any]:
    order = np.random.default_rng().permutation(len(arrays[0]))
    return (take(case, arrays, order, start) for start in range(0, len(order), case.batch_size))


def numpy_loop(case: Case, arrays: Arrays) -> Loader:
    return looping(lambda: numpy_epoch(case, arrays))


def grain_epoch(case: Case, arrays: Arrays) -> Iterable[Any]:
    """Gathers on threads, unless a batch is so small that they would only slow it."""
    import grain

    order = np.random.default_rng().permutation(len(arrays[0]))
    starts = grain.MapDataset.range(0, len(order), case.batch_size)
    threads = THREADS if case.batch_size * case.row_bytes >= 1 << 20 else 0
    options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=2 * threads)
    return starts.map(functools.partial(take, case, arrays, order)).to_iter_dataset(options)


def grain_loop(case: Case, arrays: Arrays) -> Loader:
    return looping(lambda: grain_epoch(case, arrays))


def tf_data(case: Case, arrays: Arrays) -> Loader:
    import tensorflow as tf

    tensors = [tf.constant(array) for array in arrays]

    def gather(rows: Any) -> Any:
        x, *y = (tf.gather(tensor, rows) for tensor in tensors)
        x = tf.cast(x, tf.float32)
        return x * (1 / 255) if case.is_scaled else x, *y

    def batches_of_indices(_: Any) -> Any:
        order = tf.random.shuffle(tf.range(len(arrays[0])))
        whole = len(arrays[0]) // case.batch_size * case.batch_size
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order[:whole], (-1, case.batch_size)))

    indices = tf.data.Dataset.range(1).repeat().flat_map(batches_of_indices)
    dataset = indices.map(gather, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    return looping(lambda: dataset)


def data_loader(case: Case, arrays: Arrays) -> Loader:
    """Indexes the tensors with whole batches of indices, in the main process."""
    import torch
    from torch.utils import data

    tensors = [torch.from_numpy(array) for array in arrays]

    class Rows(data.Dataset):
        def __getitem__(self, rows: Any) -> Any:
            x, *y = (tensor.index_select(0, rows) for tensor in tensors)
            return x.float().mul_(1 / 255) if case.is_scaled else x.float(), *y

    class Sampler(data.Sampler):
        def __iter__(self) -> Iterator[Any]:
            return iter(torch.randperm(len(arrays[0])).split(case.batch_size))

    loader = data.DataLoader(Rows(), sampler=Sampler(), batch_size=None, collate_fn=lambda b: b)
    return looping(lambda: loader)


def bare_epochs(case: Case, arrays: Arrays, epochs: int) -> Callable[[], None]:
    run_epoch = feeding.compiled("feed_ceiling.c").run_epoch
    run_epoch.restype = ctypes.c_bool
    x, random = arrays[0], np.random.default_rng(0)
    order = np.concatenate([random.permutation(len(x)) for _ in range(epochs)])
    buffer_bytes = -(-case.batch_size * (case.row_bytes + 8) // 4096) * 4096
    buffers = np.ones(THREADS * buffer_bytes + 64, np.uint8)
    buffers = buffers[-buffers.ctypes.data % 64 :]

    def run() -> None:
        labels = arrays[1].ctypes.data if case.labelled else 0
        pointers = [x.ctypes.data, labels, order.ctypes.data]
        sizes = [len(order), case.batch_size, x[0].size, x.itemsize, THREADS]
        epoch = (ctypes.c_size_t * 10)(*pointers, *sizes, buffers.ctypes.data, buffer_bytes)
        if not run_epoch(epoch):
            sys.exit("cannot start the ceiling's threads")

    return run


def ceiling(case: Case, arrays: Arrays) -> Loader:
    return repeating(bare_epochs(case, arrays, case.repeats()), case.repeats() * len(arrays[0]))


def race(case: Case, makers: dict[str, Callable[[Case, Arrays], Loader]]) -> dict[str, float]:
    arrays = case.arrays()
    loaders = {name: make(case, arrays) for name, make in makers.items()}
    best = dict.fromkeys(loaders, 0.0)
    for _, name in itertools.product(range(ROUNDS), loaders):
        time.sleep(0.05)  # for the previous loader to finish reading ahead
        start = time.perf_counter()
        rows = loaders[name]()
        best[name] = max(best[name], rows * case.row_bytes / (time.perf_counter() - start) / 1e9)
    return best


def target_of(case: Case, speeds: dict[str, float]) -> float:
    best = max(speeds.get(peer, 0) for peer in ("tf.data", "DataLoader", "NumPy"))
    if case.is_tiny:
        return max(best, speeds.get("Grain", 0))
    return 2 * best if 2 * best <= speeds["Ceiling"] else 0.85 * speeds["Ceiling"]


def report_speeds(cases: list[Case], options: argparse.Namespace) -> None:
    makers = {"brim": from_python, "From C": from_c, "NumPy": numpy_loop, "Ceiling": ceiling}
    of_torch: list[dict[str, float]] = [{} for _ in cases]
    if not options.no_frameworks:
        makers["tf.data"] = tf_data
        if importlib.util.find_spec("grain"):
            makers["Grain"] = grain_loop
        if options.torch.exists():
            command = [options.torch, __file__, "--as-torch", "--only", options.only]
            of_torch = json.loads(subprocess.check_output(command))
    peers = ("tf.data", "DataLoader", "Grain", "NumPy")
    names = ("brim", "From C", *peers, "Ceiling")
    caption = f"Shuffled arrays of 1 GB unless stated, in GB/s of batches on {THREADS} processors:"
    print_head(caption, "Case", *names, "brim / best peer", "brim / target")
    for case, speeds in zip(cases, of_torch):
        speeds.update(race(case, makers))
        lead = speeds["brim"] / max(speeds.get(peer, 0) for peer in peers)
        share = speeds["brim"] / target_of(case, speeds)
        print_row(case.name, *map(speeds.get, names), f"{lead:.1f}x", f"{share:.0%}")


def save(case: Case, folder: str) -> tuple[str, ...]:
    """The case's arrays as .npy files. They are written in parts, so that they need not fit RAM."""
    paths = []
    for number, part in enumerate(case._replace(megabytes=case.megabytes / PARTS).arrays()):
        header = np.lib.format.header_data_from_array_1_0(part)
        header["shape"] = (PARTS * len(part), *part.shape[1:])
        paths.append(f"{folder}/{number}.npy")
        with open(paths[-1], "wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines([part] * PARTS)
    return tuple(paths)


def mapped(paths: Iterable[str]) -> Arrays:
    """As plain arrays, which are quicker to index."""
    return tuple(np.load(path, mmap_mode="r").view(np.ndarray) for path in paths)


def read_in_order(array: Any) -> None:
    """Loads each byte and stores none, on all processors: the most that their memory gives."""
    with ThreadPoolExecutor(THREADS) as pool:
        feeding.drain(pool.map(np.max, np.array_split(array.reshape(-1).view(np.uint32), THREADS)))


def cached_seconds(case: Case, paths: tuple[str, ...]) -> list[float]:
    """The least time to map the files and go through them: of brim, NumPy and the two limits."""

    def timed(open_data: Callable[[], Any], epoch: Callable[[Any], Iterable[Any]]) -> float:
        start = time.perf_counter()
        data = open_data()  # which is unmapped only after the clock is read
        feeding.drain(epoch(data))
        return time.perf_counter() - start

    feeding.read_through(paths * 2)
    timers = (
        lambda: timed(lambda: make_feed(case, paths), iter),
        lambda: timed(lambda: mapped(paths), functools.partial(numpy_epoch, case)),
        lambda: feeding.seconds(bare_epochs(case, mapped(paths), 1)),
        lambda: timed(lambda: mapped(paths)[0], lambda array: map(read_in_order, [array])),
    )
    return list(np.min([[timer() for timer in timers] for _ in range(5)], axis=0))


def report_files() -> None:
    caption = (
        "Opening and the first shuffled epoch of an .npy file in the page cache, in seconds. The "
        "ceiling is given its order, and only reading copies nothing:"
    )
    names = "brim", "NumPy, mapped", "Ceiling", "Only reading", "brim / NumPy", "Ceiling / NumPy"
    print_head(caption, "Bytes in a row", "Batch", "MB", *names, "Reading / NumPy")
    for width, batch_size in ROW_SIZES:
        rows = min(10**9 // (4 * width), 4 * 10**6) // PARTS * PARTS
        case = Case("", (width,), "float32", batch_size, megabytes=rows * width * 4 / 1e6)
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, *limits = cached_seconds(case, save(case, folder))
        leads = (f"{theirs / each:.1f}x" for each in (ours, *limits))
        print_row(4 * width, batch_size, case.megabytes, ours, theirs, *limits, *leads)


def first_epochs(case: Case, paths: tuple[str, ...] | None) -> dict[str, list[feeding.Costs]]:
    """For each way to hold the data: the costs of brim and of the NumPy loop."""

    def of_brim(data: Arrays) -> feeding.Costs:
        return feeding.costs_of(lambda: make_feed(case, data))

    def of_numpy(data: Arrays) -> feeding.Costs:
        return feeding.costs_of(lambda: numpy_epoch(case, data))

    # Each side's imports take longer than an epoch of this size, and a job pays for them once.
    importlib.import_module("brim._data.feed")
    importlib.import_module("numpy.random")
    if not paths:
        arrays = case.arrays()
        return {"in memory": [of_brim(arrays), of_numpy(arrays)]}
    # Not all that was written stays cached, and pages that are read twice are the last to go.
    feeding.read_through(paths * 2)
    by_path, by_map, peer = of_brim(paths), of_brim(mapped(paths)), of_numpy(mapped(paths))
    return {".npy paths": [by_path, peer], "memory maps": [by_map, peer]}


def resized(case: Case, gigabytes: float) -> Case:
    """Of short rows, a million stand in for each gigabyte."""
    return case._replace(megabytes=gigabytes * (128 if case == SHORT_ROWS else 1000))


def report_growth(cases: list[Case], gigabytes: list[float]) -> None:
    caption = (
        "The first shuffled epoch of a new process, as brim / the NumPy loop. Files are in the "
        "page cache, NumPy maps them, and only anonymous memory counts:"
    )
    names = "First batch, ms", "Epoch, s", "Extra MiB"
    print_head(caption, "Case", "Data", *names)
    for usual, size, in_files in itertools.product(cases, gigabytes, (False, True)):
        case = resized(usual, size)
        if not feeding.fits_in_ram(1.2 * case.megabytes / 1000):
            print_row(case.name, case.size, "too large for this machine", None, None)
            continue
        with tempfile.TemporaryDirectory() as folder:
            paths = save(case, folder) if in_files else None
            results = feeding.in_new_process(first_epochs, case, paths)
        for kind, costs in results.items():
            cells = (f"{a:.{n}f} / {b:.{n}f}" for a, b, n in zip(*costs, (1, 3, 0)))
            print_row(case.name, f"{case.size}, {kind}", *cells)


def report_cold(cases: list[Case]) -> None:
    caption = "A shuffled epoch over .npy files that are not in the page cache, in seconds:"
    print_head(caption, "Case", "Data", "brim", "NumPy, mapped", "Only reading, in order")
    for case in (resized(usual, 1) for usual in cases):
        with tempfile.TemporaryDirectory() as folder:
            print_row(case.name, case.size, *cold_seconds(case, save(case, folder)))


def cold_seconds(case: Case, paths: tuple[str, ...]) -> list[float]:
    return feeding.cold_seconds(
        paths,
        lambda: feeding.drain(make_feed(case, paths)),
        lambda: feeding.drain(numpy_epoch(case, mapped(paths))),
        lambda: feeding.read_through(paths),
    )


def main() -> None:
    tables = ["speed", "files", "growth", "cold"]
    others = feeding.HERE.parent / ".venv-others/bin/python"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--gigabytes", nargs="+", type=float, default=[1], help="for growth")
    parser.add_argument("--torch", type=Path, default=others)
    parser.add_argument("--no-frameworks", action="store_true", help="leave those peers out")
    parser.add_argument("--as-torch", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ.update(feeding.QUIET_CPU)
    cases = [case for case in CASES if options.only in case.name]
    if options.as_torch:
        print(json.dumps([race(case, {"DataLoader": data_loader}) for case in cases]))
        return
    in_files = [case for case in cases if case in (IMAGES, SHORT_ROWS)]
    if "speed" in options.tables:
        report_speeds(cases, options)
    if "files" in options.tables:
        report_files()
    if "growth" in options.tables:
        report_growth(in_files, options.gigabytes)
    if "cold" in options.tables:
        report_cold(in_files)


if __name__ == "__main__":
    main()
