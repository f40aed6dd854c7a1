"""Times epochs of TFRecords through brim and through a tuned tf.data, in turns.

Speeds are GB/s of batches, the best of the rounds. tf.data batches before it parses, maps in
parallel and prefetches; it gets the best of three ways to read its files, and shuffles only files
and a short buffer. "With opening" adds the time that brim takes to open and check the files, which
a job spends once. "Only reading" goes straight through the files, or makes a system call for each
shuffled record; for gzip it only inflates and checks, and that with a later epoch is the inflater's
limit on "with opening". Files go to TMPDIR, which must be on a disk.
"""

from __future__ import annotations

import argparse
import functools
import os
import tempfile
import time
from typing import Any, NamedTuple

import feeding
import numpy as np
from feeding import drain, print_head, print_row, seconds

import brim

SHARDS = 8


class Case(NamedTuple):
    rows: int
    shape: tuple[int | None, ...]
    dtype: str
    batch_size: int
    compression: str | None = None
    target: int | None = None


CASES = {
    "224x224x3 uint8": Case(1_500, (224, 224, 3), "uint8", 64, target=3),
    "30x30x3 float32": Case(16_000, (30, 30, 3), "float32", 256, target=3),
    "32 float32, 36 MB": Case(200_000, (32,), "float32", 256, target=10),
    "32 float32, 180 MB": Case(1_000_000, (32,), "float32", 256, target=10),
    "224x224x3 uint8, gzip": Case(600, (224, 224, 3), "uint8", 64, "GZIP", target=2),
    "30x30x3 float32, gzip": Case(8_000, (30, 30, 3), "float32", 256, "GZIP", target=2),
    "32 float32, gzip": Case(100_000, (32,), "float32", 256, "GZIP", target=2),
    "1 to 511 tokens": Case(30_000, (None,), "int64", 64),
    "8 MB records, batch 2": Case(24, (1024, 1024, 2), "float32", 2),
    "32 float32, 500 records": Case(500, (32,), "float32", 32, target=1),
    "32 float32, batch 1": Case(3_000, (32,), "float32", 1, target=1),
}
# For the tables of growth and of a cold cache.
MAIN_CASES = ["224x224x3 uint8", "30x30x3 float32", "32 float32, 180 MB", "224x224x3 uint8, gzip"]


def column(case: Case) -> Any:
    random = np.random.default_rng(0)
    if case.shape == (None,):
        return [random.integers(0, 50_000, size) for size in random.integers(1, 512, case.rows)]
    shape: Any = (case.rows, *case.shape)
    if case.dtype == "uint8":
        return random.integers(0, 64, shape, np.uint8)  # compresses about as a photograph does
    return random.random(shape, np.float32)


def write(case: Case, folder: str) -> list[str]:
    """TensorFlow does the compressing, as it has for most files that people have."""
    import tensorflow as tf

    columns = {"x": column(case), "label": np.arange(case.rows) % 10}
    paths = brim.write_tfrecords(f"{folder}/data", columns, shards=SHARDS)
    if not case.compression:
        return paths
    for path in paths:
        with tf.io.TFRecordWriter(f"{path}.gz", case.compression) as writer:
            for records in tf.data.TFRecordDataset(path).batch(1000).as_numpy_iterator():
                for record in records:
                    writer.write(record)
    return [f"{path}.gz" for path in paths]


def tuned(case: Case, paths: list[str], shuffle: bool, readers: int | None) -> Any:
    import tensorflow as tf

    is_raw = case.dtype == "uint8"
    if case.shape == (None,):
        x = tf.io.FixedLenSequenceFeature((), case.dtype, allow_missing=True)
    else:
        x = tf.io.FixedLenFeature(*(((), tf.string) if is_raw else (case.shape, case.dtype)))

    def parse(records: Any) -> Any:
        batch = tf.io.parse_example(records, {"x": x, "label": tf.io.FixedLenFeature((), tf.int64)})
        if is_raw:
            batch["x"] = tf.reshape(tf.io.decode_raw(batch["x"], tf.uint8), (-1, *case.shape))
        return batch

    files = tf.data.Dataset.from_tensor_slices(paths)
    dataset = tf.data.TFRecordDataset(
        files.shuffle(SHARDS) if shuffle else files, case.compression, num_parallel_reads=readers
    )
    if shuffle:
        dataset = dataset.shuffle(4 * case.batch_size)
    return dataset.batch(case.batch_size).map(parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def best_peer(case: Case, paths: list[str], shuffle: bool) -> Any:
    import tensorflow as tf

    peers = [tuned(case, paths, shuffle, readers) for readers in (None, 2, tf.data.AUTOTUNE)]
    return min(peers, key=lambda dataset: seconds(lambda: drain(dataset.take(500))))


def opened(case: Case, paths: list[str], shuffle: bool, **options: Any) -> Any:
    features = {"x": brim.Feature(case.dtype, case.shape), "label": brim.Feature("int64")}
    return brim.TFRecords(paths, features, case.batch_size, shuffle=shuffle, **options)


def only_reading(case: Case, paths: list[str], shuffle: bool) -> float:
    """The seconds that it takes to get the records' bytes, in the given order."""
    if case.compression:  # with a window, opening only inflates and checks
        return seconds(lambda: opened(case, paths, shuffle=False, shuffle_window=1))
    if shuffle:
        return feeding.seconds_to_read_rows(paths, case.rows // SHARDS)
    return seconds(lambda: feeding.read_through(paths))


def speeds(case: Case, paths: list[str], shuffle: bool, rounds: int) -> list[object]:
    import tensorflow as tf

    peer = best_peer(case, paths, shuffle)
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        drain(records := opened(case, paths, shuffle))
        with_opening = time.perf_counter() - start
        size = sum(array.nbytes for batch in records for array in tf.nest.flatten(batch)) / 1e9
        actions = (
            functools.partial(drain, records),
            functools.partial(feeding.read_from_c, records, shuffle=shuffle),
            functools.partial(drain, peer),
        )
        times.append([*map(seconds, actions), only_reading(case, paths, shuffle), with_opening])
        # Or the next round's would have to share the process's memory for files.
        del records, actions
    ours, from_c, theirs, reading, with_opening = np.min(times, axis=0)
    ratios = f"{theirs / ours:.1f}x", f"{theirs / with_opening:.1f}x"
    target = case.target and f"{case.target}x"
    limit = case.compression and f"{theirs / (reading + ours):.1f}x"
    return [size / ours, size / from_c, size / theirs, size / reading, *ratios, limit, target]


def report_speeds(files: dict[str, list[str]], options: argparse.Namespace) -> None:
    caption = f"TFRecords in the page cache, in GB/s of batches on {feeding.THREADS} processors:"
    names = "brim", "From C", "tf.data", "Only reading", "brim / tf.data", "With opening"
    print_head(caption, "Records", "Order", *names, "Inflater's limit", "Target")
    for name, paths in files.items():
        for shuffle in False, True:
            figures = speeds(CASES[name], paths, shuffle, options.rounds)
            print_row(name, "shuffled" if shuffle else "as stored", *figures)


def first_epoch(case: Case, paths: list[str]) -> feeding.Costs:
    return feeding.costs_of(lambda: opened(case, paths, shuffle=True))


def report_growth(files: dict[str, list[str]], options: argparse.Namespace) -> None:
    caption = (
        "Opening and the first shuffled epoch, in a new process. The sizes are reached by naming "
        "the same cached files many times:"
    )
    names = "First batch, ms", "In all, s", "Extra MiB", "Of which the index"
    print_head(caption, "Records", "Files, GB", *names)
    for name in filter(files.get, MAIN_CASES):
        case, size = CASES[name], sum(map(os.path.getsize, files[name])) / 1e9
        # Of the smallest records, a million stand in for each gigabyte.
        unit = 1 if case.rows >= 1_000_000 else max(round(1 / size), 1)
        for gigabytes in options.gigabytes:
            copies = max(round(unit * gigabytes), 1)
            costs = feeding.in_new_process(first_epoch, case, files[name] * copies)
            index = 8 * case.rows * copies >> 20
            print_row(name.removesuffix(", 180 MB"), size * copies, *costs, index)


def cold_seconds(case: Case, paths: list[str], shuffle: bool) -> list[float]:
    peer = best_peer(case, paths, shuffle)
    return feeding.cold_seconds(
        paths,
        lambda: drain(opened(case, paths, shuffle)),
        lambda: drain(peer),
        lambda: feeding.read_through(paths),
    )


def report_cold(files: dict[str, list[str]], _: argparse.Namespace) -> None:
    caption = "Opening and one epoch, of files that are not in the page cache, in seconds:"
    print_head(caption, "Records", "Order", "brim", "tf.data", "Only reading")
    for name in filter(files.get, MAIN_CASES):
        for shuffle in False, True:
            times = cold_seconds(CASES[name], files[name], shuffle)
            print_row(name, "shuffled" if shuffle else "as stored", *times)


def main() -> None:
    tables = {"speed": report_speeds, "growth": report_growth, "cold": report_cold}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--gigabytes", nargs="+", type=float, default=[1], help="for growth")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(feeding.QUIET_CPU, BRIM_QUIET="1")
    with tempfile.TemporaryDirectory() as folder:
        names = [name for name in CASES if options.only in name]
        files = {name: write(CASES[name], tempfile.mkdtemp(dir=folder)) for name in names}
        for table in options.tables:
            tables[table](files, options)


if __name__ == "__main__":
    main()
