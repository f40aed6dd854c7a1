"""Parquet, Arrow and Hugging Face's data sets, compared with what their own libraries read."""

import operator
import os
import subprocess
import sys
import threading
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feeding import assert_feeds, rows_of
from pyarrow import feather

import brim
from brim._data import ipc_files

pytestmark = pytest.mark.usefixtures("either_size")

ROWS = 1500
NUMBERS = np.arange(ROWS)
CUBE = np.arange(ROWS * 6, dtype=np.float32).reshape(ROWS, 2, 3)
TABLE = pa.table(
    {
        "id": NUMBERS,
        "half": (NUMBERS / 7).astype("f2"),
        "flag": NUMBERS % 3 == 0,
        "when": NUMBERS.astype("datetime64[ms]"),
        "text": ["é\0" * (i % 5) for i in range(ROWS)],
        "kind": pa.array(["cat", "dog", "eel"] * (ROWS // 3)).dictionary_encode(),
        "even": CUBE.tolist(),
        "fixed": pa.FixedSizeListArray.from_arrays(CUBE.ravel(), 6),
        "tokens": [list(range(i, i + i % 11)) for i in range(ROWS)],
        "late": pa.array([[i] * (2 + (i == 1400)) for i in range(ROWS)], pa.large_list(pa.int16())),
        "points": [[[i, 0.5]] * (i // 700) for i in range(ROWS)],
        "hollow": pa.array([[]] * ROWS, pa.list_(pa.int8())),
        "box": [{"x": i, "tags": [True] * (i % 2)} for i in range(ROWS)],
    }
)
CUTS = [(0, 1), (1, 0), (1, 699), (700, 800)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("brim._data.arrow_columns._BLOCK_ROWS", 600)
    monkeypatch.setattr("brim._data.files.BLOCK_BYTES", 15_000)


def assert_rows(data, expected):
    """`expected` has a dict for each row. The order is that of any array of as many."""
    for shuffle in (True, False):
        order = np.concatenate(list(brim.Feed(np.arange(len(expected)), shuffle=shuffle)))
        rows = [row for batch in brim.Feed(data, 97, shuffle=shuffle) for row in rows_of(batch)]
        assert rows == [expected[i] for i in order]


def write_stream(table, path, **options):
    with pa.ipc.new_stream(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, 650)


WRITERS = {
    "parquet": pq.write_table,
    "row groups": lambda table, path: pq.write_table(table, path, row_group_size=333),
    "feather": feather.write_feather,
    "plain file": lambda table, path: feather.write_feather(table, path, "uncompressed"),
    "stream": write_stream,
    "compressed stream": lambda table, path: write_stream(table, path, compression="zstd"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_files_by_path_and_by_pattern(kind):
    WRITERS[kind](TABLE, "whole")
    for number, cut in enumerate(CUTS, 8):
        WRITERS[kind](TABLE.slice(*cut), f"part-{number}")
    WRITERS[kind](pa.table({"other": []}), "part-0")
    for data in ("whole", "part-*"):
        assert_rows(data, TABLE.to_pylist())
    assert_feeds(brim.Column("part-*", "int32", key="even"), CUBE.astype("int32"))


def test_shards_may_store_the_same_values_in_other_ways():
    words = [str(i) for i in range(300)]
    pd.DataFrame({"x": pd.Categorical(words[:3])}).to_parquet("0.parquet")
    pd.DataFrame({"x": pd.Categorical(words)}).to_parquet("1.parquet")  # with wider codes
    pq.write_table(pa.table({"x": words[:2]}), "2.parquet")
    assert_rows("?.parquet", [{"x": word} for word in words[:3] + words + words[:2]])
    for number, kind in enumerate([pa.list_(pa.int8()), pa.large_list(pa.int8())]):
        pq.write_table(pa.table({"x": pa.array([[1] * number], kind)}), f"l{number}.parquet")
    assert_rows("l?.parquet", [{"x": []}, {"x": [1]}])


def test_a_dictionary_of_views_as_polars_writes_a_categorical():
    words = pa.array(["a word too long for a view", "cat"], pa.string_view())
    table = pa.table({"x": pa.DictionaryArray.from_arrays(NUMBERS % 2, words)})
    feather.write_feather(table, "a.arrow")
    assert_rows("a.arrow", table.to_pylist())


def test_a_partitioned_folder_gets_the_line_that_keeps_its_columns():
    pd.DataFrame({"x": [1, 2], "label": ["a", "b"]}).to_parquet("set", partition_cols=["label"])
    with pytest.raises(ValueError, match=r"pyarrow\.parquet\.read_table\('set'\)"):
        brim.Feed("set")
    assert_rows(pq.read_table("set"), [{"x": 1, "label": "a"}, {"x": 2, "label": "b"}])


def test_tables_batches_and_arrays():
    chunked = pa.concat_tables(TABLE.slice(*cut) for cut in CUTS)
    for table in (TABLE, chunked, TABLE.to_batches()[0], TABLE.slice(701)):
        assert_rows(table, table.to_pylist())
    assert_feeds(chunked["id"], NUMBERS)
    assert_feeds(pa.FixedShapeTensorArray.from_numpy_ndarray(CUBE)[5:], CUBE[5:])
    assert list(brim.Feed(TABLE.slice(0, 0))) == []


def test_only_lists_that_vary_are_padded():
    batch = next(iter(brim.Feed(TABLE, 4, shuffle=False)))
    padded = {name for name, column in batch.items() if isinstance(column, brim.Padded)}
    assert padded == {"tokens", "late", "points"}
    assert (batch["late"].values.dtype, batch["points"].values.shape) == ("int16", (4, 0, 2))
    scaled = brim.Column(TABLE, "float32", offset=1, key="tokens")
    values, lengths = next(iter(brim.Feed(scaled, 3, shuffle=False)))
    assert (values.dtype, lengths.dtype) == ("float32", "int64")
    assert (values.tolist(), lengths.tolist()) == ([[0, 0], [2, 0], [3, 4]], [0, 1, 2])


def test_plain_arrow_is_not_copied_and_a_copy_is_announced_once(capfd, monkeypatch, either_size):
    monkeypatch.setattr("brim._data.files.BLOCK_BYTES", 40_000)  # smaller blocks would be copied
    WRITERS["plain file"](TABLE.select(["id", "even", "fixed"]).slice(0, 1200), "a.arrow")
    pq.write_table(TABLE, "a.parquet")
    feed = brim.Feed("a.arrow"), brim.Feed("a.parquet")
    said = capfd.readouterr().err.splitlines()
    assert len(said) == (either_size == "streamed")
    assert all("a.parquet is Parquet" in line for line in said)
    assert "a.arrow" in Path("/proc/self/maps").read_text()
    del feed
    assert "a.arrow" not in Path("/proc/self/maps").read_text()


def test_the_labels_of_a_frames_rows_are_no_column():
    pd.DataFrame({"x": [1, 2, 3]}, index=[5, 0, 9]).to_parquet("a.parquet")
    assert_rows("a.parquet", [{"x": 1}, {"x": 2}, {"x": 3}])


@pytest.mark.parametrize(
    ("good", "bad"),
    [(1, None), (0.5, None), ("a", None), ([1], None), ([1], [2, None]), ({"a": 1}, None)],
)
def test_a_null_is_named(good, bad):
    pq.write_table(pa.table({"x": [good] * 1300 + [bad], "y": range(1301)}), "a.parquet")
    with pytest.raises(ValueError, match=r"\['x'\].* has a null in row 1300 of a.parquet"):
        brim.Feed("a.parquet")
    assert_feeds(brim.Column("a.parquet", key="y"), np.arange(1301))


@pytest.mark.parametrize("kind", ["row groups", "feather"])
def test_scalars_that_are_copied_side_by_side_come_apart_again(kind):
    types = ["i1", "f8", "u2", "?", "f4", "i8", "f2", "M8[ms]", "u1", "i4", "m8[us]"] * 2
    columns = {f"c{i}": (NUMBERS * (i + 1) % 121).astype(each) for i, each in enumerate(types[:17])}
    table = pa.table(columns).add_column(3, "tokens", TABLE["tokens"])
    table = table.append_column("coded", pa.array(NUMBERS % 7).dictionary_encode())
    for number, cut in enumerate(CUTS):
        WRITERS[kind](table.slice(*cut), f"part-{number}")
    assert_rows("part-*", table.to_pylist())
    batch = next(iter(brim.Feed("part-*")))
    assert [batch[name].dtype for name in columns] == types[:17]
    numbers = ["c0", "c1", "c2", "c4", "c5", "c6"]
    WRITERS[kind](table.select(numbers), "numbers")
    (batch,) = brim.Feed(brim.Column("numbers", "float32", scale=0.5), ROWS, shuffle=False)
    for name in numbers:
        np.testing.assert_array_equal(batch[name], columns[name].astype("f4") / 2, strict=True)
    WRITERS[kind](table.set_column(5, "c4", pa.array(NUMBERS, mask=NUMBERS == 1234)), "holed")
    with pytest.raises(ValueError, match=r"\['c4'\] has a null in row 1234 of holed"):
        brim.Feed("holed")


def test_columns_that_a_batch_cannot_hold():
    for column, cause in [
        ([["a"]], "has the type list<item: string>"),
        ([[[1], [1, 2]]], "inner lists of different lengths"),
        (pa.chunked_array([[[[1]]], [[[1, 2]]]]), "inner lists of different lengths"),
    ]:
        with pytest.raises((TypeError, ValueError), match=rf"data\['x'\].* {cause}"):
            brim.Feed(pa.table({"x": column}))
    with pytest.raises(TypeError, match="holds strings"):
        brim.Feed(brim.Column(TABLE, "int8", key="text"))
    pq.write_table(pa.table({"x": [1]}), "0.parquet")
    for other, cause in [({"x": [0.5]}, "'x' is double in"), ({"y": [1]}, "has the columns")]:
        pq.write_table(pa.table(other), "1.parquet")
        with pytest.raises(ValueError, match=cause):
            brim.Feed("*.parquet")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_damaged_file_is_named(kind):
    WRITERS[kind](TABLE, "good")
    good = Path("good").read_bytes()
    for bad in (good[: len(good) // 2], good[:9], good[:8] + b"\x7f" * 9000 + good[9008:]):
        Path("bad").write_bytes(bad)
        with pytest.raises(ValueError, match="bad is cut short or damaged"):
            brim.Feed("bad")


@pytest.mark.parametrize("is_open", [False, True])
def test_an_arrow_file_that_shrinks_is_an_error(is_open):
    write_stream(TABLE.select(["tokens"]), "a.arrow")
    data = pa.ipc.open_stream(pa.memory_map("a.arrow")).read_all() if is_open else "a.arrow"
    batches = iter(brim.Feed(data, 1))
    next(batches)
    os.truncate("a.arrow", 0)
    with pytest.raises(ValueError, match=r"a.arrow has changed .* cut short"):
        list(batches)


def test_hugging_face_data_sets():
    datasets.Dataset(TABLE.drop_columns(["kind", "half"])).save_to_disk("saved", num_shards=3)
    saved = datasets.load_from_disk("saved")
    assert_rows("saved/*.arrow", list(saved))
    for data in (
        saved,
        saved.shuffle(seed=1).select(range(200)),
        saved.select(range(900, 1000)),
        saved.with_format(None, columns=["tokens"]),
        saved.select(range(99)).with_transform(lambda rows: {"x": [i * 2 for i in rows["id"]]}),
    ):
        assert_rows(data, list(data))
    with pytest.raises(ValueError, match=r"datasets.load_from_disk\('saved'\)"):
        brim.Feed("saved")


def test_hugging_face_images_are_decoded():
    images = (np.arange(20 * 4 * 5 * 3) % 251).astype("uint8").reshape(20, 4, 5, 3)
    features = datasets.Features({"image": datasets.Image(), "label": datasets.Value("int64")})
    data = datasets.Dataset.from_dict({"image": list(images), "label": range(20)}, features)
    assert_rows(data, [{"image": image.tolist(), "label": i} for i, image in enumerate(images)])


@pytest.mark.parametrize("survivors", [0, 20_000])
@pytest.mark.parametrize("step", ["IpcFile._survey", "IpcFile._in_place", "numbered"])
def test_a_file_that_shrinks_while_the_feed_is_made(tmp_path, monkeypatch, step, survivors):
    feather.write_feather(TABLE, path := tmp_path / "a.arrow", compression="uncompressed")
    original = operator.attrgetter(step)(ipc_files)

    def shrinking(*arguments):
        os.truncate(path, survivors)
        return original(*arguments)

    monkeypatch.setattr(f"brim._data.ipc_files.{step}", shrinking)
    with pytest.raises(ValueError, match=r"a\.arrow was cut short while it was being read"):
        brim.Feed(path)


@pytest.mark.parametrize("is_selected", [False, True])
def test_a_data_set_whose_file_has_shrunk(tmp_path, is_selected):
    datasets.Dataset(TABLE.select(["text", "id"])).save_to_disk(tmp_path)
    dataset = datasets.load_from_disk(tmp_path)
    dataset = dataset.shuffle(0) if is_selected else dataset
    os.truncate(next(tmp_path.glob("data*.arrow")), 0)
    with pytest.raises(ValueError, match="maps a file that has been cut short"):
        brim.Feed(dataset)


@pytest.mark.parametrize("processors", [1, 4])
@pytest.mark.parametrize("group_rows", [ROWS, 90])
def test_row_groups_are_decoded_on_threads_and_joined_in_order(monkeypatch, processors, group_rows):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(processors))
    monkeypatch.setattr("brim._data.arrow._FEWEST_THREADED_BYTES", 0)
    monkeypatch.setattr("brim._data.files.BLOCK_BYTES", 2000)
    monkeypatch.setattr("brim._data.read_ahead._ROWS_AHEAD", 300)
    threads = set(threading.enumerate())
    pq.write_table(TABLE, "a.parquet", row_group_size=group_rows)
    assert_rows("a.parquet", TABLE.to_pylist())
    nulls = pa.array(NUMBERS, mask=np.isin(NUMBERS, [1000, 1100, 1499]))
    pq.write_table(pa.table({"x": nulls}), "b.parquet", row_group_size=group_rows)
    with pytest.raises(ValueError, match=r"has a null in row 1000 of b\.parquet"):
        brim.Feed("b.parquet")
    assert set(threading.enumerate()) <= threads


def test_parquet_of_numbers_imports_no_more_than_its_reader():
    pq.write_table(TABLE.select(["id", "half", "fixed", "tokens"]), "a.parquet")
    job = "import brim, sys; list(brim.Feed('a.parquet')); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", job], text=True).split()
    assert {"pyarrow", "pandas", "pyarrow.compute"} & set(modules) == {"pyarrow"}
