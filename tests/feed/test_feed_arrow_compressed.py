"""Columns cut out of compressed record batches, compared with what pyarrow reads from the whole."""

import contextlib
import os
import random
import tempfile
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from feeding import rows_of

import brim
from brim._data import ipc_files

ROWS = 300
NUMBERS = np.arange(ROWS)
WORDS = [f"a word that no view can hold, {i}" for i in range(ROWS)]
READABLE = {
    "id": NUMBERS,
    "viewed": pa.concat_arrays(
        [pa.array(WORDS[i : i + 50], pa.string_view()) for i in range(0, ROWS, 50)]
    ),
    "tokens": [list(range(i % 9)) for i in range(ROWS)],
    "kind": pa.array(["cat", "dog", "eel"] * (ROWS // 3)).dictionary_encode(),
    "box": [{"x": i, "name": word} for i, word in enumerate(WORDS)],
    "noise": np.random.default_rng(0).integers(0, 1 << 62, ROWS),
}
KINDS = pa.array(np.zeros(ROWS, "i1"))
UNREADABLE = {
    "nothing": pa.nulls(ROWS),
    "sparse": pa.UnionArray.from_sparse(KINDS, [pa.array(NUMBERS), pa.array(WORDS)]),
    "dense": pa.UnionArray.from_dense(KINDS, pa.array(NUMBERS, "int32"), [pa.array(NUMBERS)]),
    "runs": pa.RunEndEncodedArray.from_arrays([100, ROWS], ["a", None]),
    "map": pa.array([[("a", 1)]] * ROWS, pa.map_(pa.binary_view(), pa.int8())),
    "spans": pa.array([[1], None] * (ROWS // 2), pa.list_view(pa.int8())),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((ROWS, 2, 2))),
}


@pytest.fixture(autouse=True, params=["in memory", "in a file", "on threads"])
def inflated(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param != "in memory":
        monkeypatch.setattr("brim._data.files.BLOCK_BYTES", 500)
        monkeypatch.setattr("brim._data.ipc_excerpts._PIECE_BYTES", 1000)
        monkeypatch.setattr("brim._data.arrow_columns._FEWEST_BORROWED_BYTES", 1)
    if request.param == "on threads":
        monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4))
        monkeypatch.setattr("brim._data.arrow._FEWEST_THREADED_BYTES", 0)
        monkeypatch.setattr("brim._data.ipc_files._LENGTH_OVER_DEFINITIONS", 0)
    return request.param


def write(table, new=pa.ipc.new_file, batch_rows=130, compression="lz4", **options):
    options = pa.ipc.IpcWriteOptions(compression=compression, **options)
    with new("a.arrow", table.schema, options=options) as writer:
        writer.write_table(table, batch_rows)


def read(key=None):
    feed = brim.Feed(brim.Column("a.arrow", key=key), 97, shuffle=False)
    return [row for batch in feed for row in rows_of(batch)]


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_column_is_found_among_those_of_every_type(new, compression):
    table = pa.table(UNREADABLE | READABLE)
    write(table, new, compression=compression)
    for name in READABLE:
        assert read(name) == table[name].to_pylist()
    assert read("tensor") == np.ones((ROWS, 2, 2)).tolist()


def test_compression_in_the_older_format_is_refused_as_by_pyarrow():
    write(pa.table({"id": NUMBERS}), metadata_version=pa.ipc.MetadataVersion.V4)
    with pytest.raises(pa.ArrowInvalid):
        pa.ipc.open_file("a.arrow").read_all().validate()
    with pytest.raises(ValueError, match=r"a\.arrow is cut short or damaged"):
        read()


@pytest.mark.parametrize(
    ("new", "grows"),
    [(pa.ipc.new_file, True), (pa.ipc.new_stream, True), (pa.ipc.new_stream, False)],
)
def test_a_dictionary_may_grow_or_be_replaced(new, grows):
    chunks = [
        pa.DictionaryArray.from_arrays(NUMBERS % 3 + grows * n, WORDS[0 if grows else n : n + 3])
        for n in range(20)
    ]
    table = pa.table({"x": pa.chunked_array(chunks)})
    write(table, new, emit_dictionary_deltas=grows)
    assert read() == table.to_pylist()


def test_a_writer_may_leave_a_buffer_as_it_is():
    """As Java's and Rust's do where compressing would gain nothing."""
    table = pa.table(READABLE)
    write(table, batch_rows=ROWS)
    stored, raw = bytearray(Path("a.arrow").read_bytes()), READABLE["noise"].tobytes()
    start = stored.rindex(len(raw).to_bytes(8, "little"), 0, stored.index(raw))
    stored[start : start + 8 + len(raw)] = b"\xff" * 8 + raw
    Path("a.arrow").write_bytes(stored)
    assert read() == table.to_pylist()


def test_only_the_footer_says_what_a_file_holds():
    write(table := pa.table(READABLE))
    with open("a.arrow", "r+b") as file:
        file.seek(8)
        file.write(bytes(64))
    assert read() == table.to_pylist()


@pytest.mark.parametrize("length", [8 * ROWS - 8, 8 * ROWS + 8, -2, 1 << 60])
def test_a_wrong_inflated_size_is_named(length):
    write(pa.table({"id": NUMBERS}), batch_rows=ROWS)
    right, wrong = (size.to_bytes(8, "little", signed=True) for size in (8 * ROWS, length))
    Path("a.arrow").write_bytes(Path("a.arrow").read_bytes().replace(right, wrong))
    with pytest.raises(ValueError, match=r"a\.arrow is cut short or damaged"):
        read()


def test_any_damage_is_named_or_read_as_pyarrow_reads_it():
    write(pa.table(READABLE).select(["id", "tokens", "kind", "noise"]).slice(0, 140))
    good, generator, refusals = Path("a.arrow").read_bytes(), random.Random(0), []
    for _ in range(300):
        bad = bytearray(good)
        bad[generator.randrange(len(bad))] = generator.choice([0, 1, 127, 255])
        Path("a.arrow").write_bytes(bad)
        try:
            rows = read()
        except (ValueError, TypeError, MemoryError) as error:
            refusals.append(str(error))
        else:
            with contextlib.suppress(pa.ArrowException, OSError):  # for what brim has no use of
                assert rows == pa.ipc.open_file("a.arrow").read_all().to_pylist()
    assert 30 < len(refusals) < 270
    assert [each for each in refusals if "a.arrow" not in each] == []


@pytest.mark.parametrize("step", ["_runs", "_inflated"])
def test_a_file_that_shrinks_meanwhile(monkeypatch, step):
    write(pa.table(READABLE), batch_rows=100)
    original, threads = getattr(ipc_files.IpcFile, step), set(threading.enumerate())

    def shrinking(*arguments):
        os.truncate("a.arrow", 0)
        return original(*arguments)

    monkeypatch.setattr(ipc_files.IpcFile, step, shrinking)
    with pytest.raises(ValueError, match=r"a\.arrow (was|is) cut short"):
        read()
    assert set(threading.enumerate()) <= threads


def test_a_full_folder_is_not_taken_for_damage(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    write(pa.table(READABLE))
    monkeypatch.setattr("brim._data.files.LOADED_BYTES", 0)
    monkeypatch.setattr("os.posix_fallocate", full)
    with pytest.raises(OSError, match=f"{tempfile.gettempdir()} has no room for a copy"):
        read()
