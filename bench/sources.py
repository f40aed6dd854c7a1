"""Shuffled epochs over data as people keep it: brim.Feed beside each library's own reader.

Every peer gets the same whole-set shuffle in the fastest usual way, which for Parquet, Feather and
zarr is to load it all. Each loader runs in a new process, with the files in the page cache, and
times are the best of a few turns. "Only decoding" is the library reading the data through on all
processors, and keeping nothing. A reader that may not load the data must also write what it decodes
somewhere, and gather it: the "limit" is that same loop writing each buffer to a file as it comes,
with no check and in no order, plus one of brim's later epochs. Memory is measured over links to one
shard. Files go to TMPDIR, which needs room for a whole copy.
"""

from __future__ import annotations

import argparse
import atexit
import functools
import glob
import io
import itertools
import math
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, NamedTuple

import datasets
import feeding
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from feeding import THREADS, print_head, print_row
from PIL import Image
from pyarrow import feather

import brim
from brim._data import files, tiles, zarr_reading

BATCH, WIDTH, SCALARS, SHARDS = 256, 128, 32, 16
DATA_BYTES = 500_000_000
PHOTOS = 1100
SHARD_ROWS = 125_000  # of 64 MB, for the table of memory

UNCLOSED: list[Any] = []  # files, since a feed's copy is not freed during its epoch either

Epoch = Callable[[], Iterable[Any]]


def matrix(rows: int) -> Any:
    return np.random.default_rng(0).standard_normal((rows, WIDTH), np.float32)


def vectors(rows: int) -> Any:
    x = pa.FixedSizeListArray.from_arrays(matrix(rows).ravel(), WIDTH)
    return pa.table({"x": x, "y": np.arange(rows)})


def tokens(rows: int) -> Any:
    random = np.random.default_rng(0)
    offsets = np.append(0, random.integers(1, 2 * WIDTH, rows).cumsum())
    values = random.integers(0, 50_000, offsets[-1], np.int32)
    return pa.table({"x": pa.ListArray.from_arrays(offsets, values), "y": np.arange(rows)})


def scalars(rows: int) -> Any:
    """Of as many bytes as `vectors`."""
    columns = matrix(rows).reshape(SCALARS, -1)
    return pa.table({str(number): column for number, column in enumerate(columns)})


def batches_of_rows(count: int) -> Iterator[Any]:
    order = np.random.default_rng().permutation(count)
    return (order[start : start + BATCH] for start in range(0, count, BATCH))


def write_npy(rows: int) -> None:
    for shard in range(SHARDS):
        np.save(f"x-{shard}.npy", matrix(rows // SHARDS))


def numpy_shards() -> Epoch:
    shards = [np.load(path, mmap_mode="r").view(np.ndarray) for path in glob.glob("x-*.npy")]

    def take(rows: Any) -> Any:
        numbers, places = np.divmod(rows, len(shards[0]))
        batch = np.empty((len(rows), WIDTH), np.float32)
        for number, shard in enumerate(shards):
            chosen = np.flatnonzero(numbers == number)
            batch[chosen] = shard.take(places[chosen], 0)
        return batch

    return lambda: map(take, batches_of_rows(SHARDS * len(shards[0])))


def parquet_of(make: Callable[[int], Any]) -> Callable[[int], None]:
    def write(rows: int) -> None:
        table = make(rows // SHARDS)
        for shard in range(SHARDS):
            pq.write_table(table, f"{shard}.parquet")

    return write


def to_arrays(table: Any) -> Any:
    x = table["x"].combine_chunks()
    values = x.flatten().to_numpy()
    if pa.types.is_fixed_size_list(x.type):
        return values.reshape(-1, WIDTH), table["y"].to_numpy()
    lengths = np.diff(x.offsets.to_numpy())
    padded = np.zeros((len(x), lengths.max()), values.dtype)
    padded[np.arange(lengths.max()) < lengths[:, None]] = values
    return padded, lengths, table["y"].to_numpy()


def loaded_parquet() -> Epoch:
    return loaded(pq.read_table(glob.glob("*.parquet")).combine_chunks())


def loaded(table: Any) -> Epoch:
    if "x" not in table.column_names:
        arrays = [column.to_numpy() for column in table.columns]
    elif pa.types.is_fixed_size_list(table["x"].type):
        arrays = to_arrays(table)
    else:
        return lambda: (to_arrays(table.take(rows)) for rows in batches_of_rows(len(table)))
    return lambda: ([each.take(rows, 0) for each in arrays] for rows in batches_of_rows(len(table)))


def on_threads(pieces: Iterable[Any], decode: Callable[[Any], Iterable[Any]], keeps: bool) -> None:
    """Decodes the pieces. If it `keeps` their buffers, each thread writes them to its own file."""
    remaining = iter(list(pieces))

    def work(_: int) -> Any:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        for buffer in itertools.chain.from_iterable(map(decode, remaining)):
            if keeps:
                file.write(buffer)
        return file

    with ThreadPoolExecutor(THREADS) as pool:
        UNCLOSED.extend(pool.map(work, range(THREADS)))


def decode_parquet(keeps: bool) -> None:
    def decode(path: str) -> Iterator[Any]:
        for batch in pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16).iter_batches(
            4096, use_threads=False
        ):
            yield from (column.buffers()[-1] for column in batch.columns)

    on_threads(glob.glob("*.parquet"), decode, keeps)


def write_feather(rows: int) -> None:
    feather.write_feather(vectors(rows), "x.feather")


def loaded_feather() -> Epoch:
    return loaded(feather.read_table("x.feather").combine_chunks())


def decode_feather(keeps: bool) -> None:
    def opened() -> Any:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return pa.ipc.open_file(pa.memory_map("x.feather"), options=options)

    def decode(number: int) -> Iterator[Any]:
        return (column.buffers()[-1] for column in opened().get_batch(number).columns)

    on_threads(range(opened().num_record_batches), decode, keeps)


def write_dataset(rows: int) -> None:
    shard = datasets.Dataset(tokens(rows // SHARDS), fingerprint="tokens")
    datasets.concatenate_datasets([shard] * SHARDS).save_to_disk("saved")


def indexed_dataset() -> Epoch:
    data = datasets.load_from_disk("saved").with_format("arrow")
    return lambda: (to_arrays(data[rows]) for rows in batches_of_rows(len(data)))


def write_zarr(rows: int) -> None:
    zarr.create_array("x.zarr", data=np.tile(matrix(rows // SHARDS), (SHARDS, 1)))


def write_zarr_images(rows: int) -> None:
    shape = (rows * WIDTH * 4 // (64 * 64 * 3), 64, 64, 3)
    zarr.create_array("x.zarr", data=np.random.default_rng(0).integers(0, 64, shape, np.uint8))


def loaded_zarr() -> Epoch:
    x = zarr.open("x.zarr")[:]
    return lambda: (x.take(rows, 0) for rows in batches_of_rows(len(x)))


def decode_zarr(keeps: bool) -> None:
    """As brim calls zarr, which is quicker than zarr's own way."""
    array = zarr.open("x.zarr")
    with zarr_reading.reader(array) as (get, _):
        on_threads(
            tiles.cover(array, array.chunks, files.BLOCK_BYTES, 1),
            lambda tile: (np.ascontiguousarray(chunk).data for _, chunk in get(tile)),
            keeps,
        )


class Photos:
    """Decodes and shrinks a JPEG for each row."""

    def __init__(self) -> None:
        noise = np.random.default_rng(0).integers(0, 256, (47, 62, 3), np.uint8)
        Image.fromarray(noise).resize((500, 375)).save(file := io.BytesIO(), "JPEG")
        self._jpeg = file.getvalue()

    def __len__(self) -> int:
        return PHOTOS

    def __getitem__(self, row: int) -> Any:
        return np.asarray(Image.open(io.BytesIO(self._jpeg)).resize((128, 128))), row


def photo_loop() -> Epoch:
    data = Photos()
    return lambda: (np.stack([data[i][0] for i in rows]) for rows in batches_of_rows(len(data)))


def decode_some_photos(rows: range) -> None:
    feeding.drain(map(Photos().__getitem__, rows))


def decode_photos(_: bool) -> None:
    """In processes, which share no lock."""
    shares = (range(first, PHOTOS, THREADS) for first in range(THREADS))
    feeding.drain(processes().map(decode_some_photos, shares))


@functools.cache
def processes() -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(THREADS, multiprocessing.get_context("spawn"))
    atexit.register(pool.shutdown)
    return pool


class Case(NamedTuple):
    write: Callable[[int], object]
    data: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Epoch]
    decode: Callable[[bool], None] | None = None


def on_parquet(make: Callable[[int], Any]) -> Case:
    return Case(parquet_of(make), lambda: "*.parquet", "pyarrow", loaded_parquet, decode_parquet)


CASES = {
    "Shards of .npy, 128 float32": Case(write_npy, lambda: "x-*.npy", "NumPy", numpy_shards),
    "Parquet, 128 float32 and a label": on_parquet(vectors),
    "Parquet, up to 255 tokens and a label": on_parquet(tokens),
    f"Parquet, {SCALARS} columns of float32": on_parquet(scalars),
    "Feather, 128 float32 and a label": Case(
        write_feather, lambda: "x.feather", "pyarrow", loaded_feather, decode_feather
    ),
    "Hugging Face, up to 255 tokens and a label": Case(
        write_dataset, lambda: datasets.load_from_disk("saved"), "datasets", indexed_dataset
    ),
    "zarr, 128 float32": Case(write_zarr, lambda: "x.zarr", "zarr", loaded_zarr, decode_zarr),
    "zarr, 64x64x3 uint8": Case(
        write_zarr_images, lambda: "x.zarr", "zarr", loaded_zarr, decode_zarr
    ),
    f"A data set of {PHOTOS:,} JPEGs": Case(int, Photos, "A loop", photo_loop, decode_photos),
}


def epoch_seconds(name: str, is_ours: bool) -> tuple[float, float]:
    """For opening with the first epoch, and for the second."""
    case, start = CASES[name], time.perf_counter()
    epoch = brim.Feed(case.data(), BATCH).__iter__ if is_ours else case.peer()
    feeding.drain(epoch())
    return time.perf_counter() - start, feeding.seconds(lambda: feeding.drain(epoch()))


def decoding_seconds(name: str, keeps: bool) -> float:
    decode = CASES[name].decode
    assert decode
    return feeding.seconds(lambda: decode(keeps))


def speeds(name: str, rounds: int) -> list[object]:
    case = CASES[name]
    is_copied = case.peer_name in ("pyarrow", "zarr")

    def decoding(keeps: bool) -> float:
        if is_copied:
            return float(feeding.in_new_process(decoding_seconds, name, keeps))
        return decoding_seconds(name, keeps) if case.decode and not keeps else 0

    turns = [
        [
            *feeding.in_new_process(epoch_seconds, name, False),
            *feeding.in_new_process(epoch_seconds, name, True),
            *map(decoding, (True, False)),
        ]
        for _ in range(rounds)
    ]
    peer_first, peer_later, first, later, copying, decoded = np.min(turns, axis=0)
    pairs = f"{first:.2f} / {peer_first:.2f}", f"{later:.2f} / {peer_later:.2f}"
    limit = copying + later if is_copied else decoded
    shares = f"{peer_first / first:.1f}x", f"{limit / first:.0%}" if limit else None
    return [*pairs, decoded or None, limit or None, *shares]


def report_speeds(options: argparse.Namespace) -> None:
    caption = "0.5 GB in shuffled batches of 256, as brim / the peer:"
    names = (
        "Opening and first epoch, s",
        "Later epoch, s",
        "Only decoding, s",
        "Limit, s",
        "brim's speed",
        "Of the limit",
    )
    print_head(caption, "Data", "Peer", *names)
    for name, case in CASES.items():
        if options.only in name:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                case.write(round(DATA_BYTES / WIDTH / 4))
                print_row(name, case.peer_name, *speeds(name, options.rounds))


def linked(write: Callable[[str], object], suffix: str) -> Callable[[int], str]:
    def make(shards: int) -> str:
        write(f"0{suffix}")
        for shard in range(1, shards):
            os.link(f"0{suffix}", f"{shard}{suffix}")
        return f"*{suffix}"

    return make


def write_arrow(path: str, compression: str | None = None) -> None:
    table, options = tokens(SHARD_ROWS), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(path, table.schema, options=options) as writer:
        writer.write_table(table, 1000)  # as `datasets` does


def linked_zarr(shards: int) -> str:
    """With the chunks that zarr chooses for the whole size."""
    array = zarr.create_array("x.zarr", shape=(shards * SHARD_ROWS, WIDTH), dtype="f4")
    height = array.chunks[0]
    array[:height] = matrix(height)
    for band in range(1, -(-array.shape[0] // height)):
        os.mkdir(f"x.zarr/c/{band}")
        for chunk in Path("x.zarr/c/0").iterdir():
            os.link(chunk, f"x.zarr/c/{band}/{chunk.name}")
    return "x.zarr"


def hugging_face(pattern: str) -> Any:
    return datasets.concatenate_datasets(list(map(datasets.Dataset.from_file, glob.glob(pattern))))


class Images:
    def __init__(self, shards: int) -> None:
        self._rows = shards * SHARD_ROWS * WIDTH * 4 // (128 * 128 * 3)

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, row: int) -> Any:
        return np.full((128, 128, 3), row % 256, np.uint8), row


def generator(images: Images) -> Callable[[], Iterator[Any]]:
    return lambda: map(images.__getitem__, range(len(images)))


def as_given(data: Any) -> Any:
    return data


def feather_shard(make: Callable[[int], Any]) -> Callable[[int], str]:
    return linked(lambda path: feather.write_feather(make(SHARD_ROWS), path), ".feather")


def parquet_shard(make: Callable[[int], Any]) -> Callable[[int], str]:
    return linked(lambda path: pq.write_table(make(SHARD_ROWS), path), ".parquet")


# For each source: what makes so many shards of it, and what then gives the feed its data.
SIZED: dict[str, tuple[Callable[[int], Any], Callable[[Any], Any]]] = {
    "Shards of .npy": (linked(lambda path: np.save(path, matrix(SHARD_ROWS)), ".npy"), as_given),
    "Parquet, vectors": (parquet_shard(vectors), as_given),
    "Parquet, tokens": (parquet_shard(tokens), as_given),
    "Parquet, scalars": (parquet_shard(scalars), as_given),
    "Feather, vectors": (feather_shard(vectors), as_given),
    "Feather, scalars": (feather_shard(scalars), as_given),
    "Arrow, tokens": (linked(write_arrow, ".arrow"), as_given),
    "Arrow with LZ4, tokens": (linked(lambda path: write_arrow(path, "lz4"), ".arrow"), as_given),
    "Hugging Face, tokens": (linked(write_arrow, ".arrow"), hugging_face),
    "zarr": (linked_zarr, as_given),
    "A data set of images": (Images, as_given),
    "A generator of images": (Images, generator),
}


def extra_mib(name: str, made: Any) -> int:
    """The system keeps no peak of anonymous memory, so this samples it."""
    data, is_done = SIZED[name][1](made), threading.Event()
    sizes = [feeding.mib("RssAnon")]

    def sample() -> None:
        while not is_done.wait(0.005):
            sizes.append(feeding.mib("RssAnon"))

    threading.Thread(target=sample, daemon=True).start()
    feeding.drain(brim.Feed(data, BATCH))
    is_done.set()
    return round(max(sizes) - sizes[0])


def report_memory(options: argparse.Namespace) -> None:
    caption = "The most anonymous MiB that opening and a shuffled epoch add to a process:"
    print_head(caption, "Data", *(f"{size:g} GB" for size in options.gigabytes))
    for name, (make, _) in SIZED.items():
        if options.only in name:
            peaks = []
            for size in options.gigabytes:
                with tempfile.TemporaryDirectory() as folder:
                    os.chdir(folder)
                    made = make(math.ceil(size * 1e9 / (SHARD_ROWS * WIDTH * 4)))
                    peaks.append(feeding.in_new_process(extra_mib, name, made))
            print_row(name, *peaks)


def main() -> None:
    tables = {"speed": report_speeds, "memory": report_memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--gigabytes", nargs="+", type=float, default=[1], help="for memory")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ["BRIM_QUIET"] = "1"
    multiprocessing.set_forkserver_preload(["brim._data.feed", "datasets", "zarr"])
    datasets.disable_progress_bars()
    for table in options.tables:
        tables[table](options)


if __name__ == "__main__":
    main()
