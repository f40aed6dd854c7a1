"""Prints how far opening a gigabyte that must be decoded raises the process's anonymous memory."""

import os
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from pyarrow import feather

import brim

folder = Path(sys.argv[1])
lengths = np.arange(1000) * 2
lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), np.zeros(lengths.sum(), "int64"))
pq.write_table(pa.table({"x": pa.chunked_array([lists] * 8)}), folder / "0.parquet")
vectors = pa.FixedSizeListArray.from_arrays(np.zeros(64_000_000), 1000)
feather.write_feather(pa.table({"x": vectors}), folder / "0.feather")  # in one record batch
scalars = pa.table({str(i): np.zeros(64_000) for i in range(1000)})
feather.write_feather(scalars, folder / "0.wide")
flags = pa.Array.from_buffers(pa.bool_(), 384_000_000, [None, pa.py_buffer(bytes(48_000_000))])
packed = {
    "mask": pa.FixedSizeListArray.from_arrays(flags, 3000),
    "coded": pa.DictionaryArray.from_arrays(np.zeros(128_000, "int8"), ["x" * 3000]),
    "viewed": pa.repeat(pa.scalar("x" * 3000, pa.string_view()), 128_000),
}
feather.write_feather(pa.table(packed), folder / "packed.arrow", "uncompressed", chunksize=1 << 20)
photos = [bytes(16_000) + str(row).encode() for row in range(2048)]
pq.write_table(pa.table({"x": photos}), folder / "0.photos")
for suffix, shards in [("parquet", 16), ("photos", 32), ("feather", 2), ("wide", 2)]:
    for shard in range(1, shards):
        os.link(folder / f"0.{suffix}", folder / f"{shard}.{suffix}")
zarr.create_array(folder / "x.zarr", shape=(128_000, 1000), dtype="int64")


def anonymous():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def sample(sizes, is_done):
    """The system keeps no peak of it."""
    while not is_done.wait(0.002):
        sizes.append(anonymous())


os.sched_getaffinity = lambda _: range(8)
for name in ("*.parquet", "*.photos", "*.feather", "*.wide", "packed.arrow", "x.zarr"):
    pa.default_memory_pool().release_unused()
    sizes, is_done = [anonymous()], threading.Event()
    threading.Thread(target=sample, args=(sizes, is_done), daemon=True).start()
    assert brim.Feed(folder / name).rows == (65_536 if name == "*.photos" else 128_000)
    is_done.set()
    print(name, max(sizes[1:]) - sizes[0])
