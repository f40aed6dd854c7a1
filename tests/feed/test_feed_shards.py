"""Patterns that match many array files, lazy arrays, and the paths that a feed cannot read."""

import asyncio
import os
import re
import resource
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
import zarr.buffer
from feeding import assert_feeds, joined, lists
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import brim
from brim._data import tiles

pytestmark = pytest.mark.usefixtures("either_size")

CUBE = np.arange(60 * 5 * 4, dtype=np.float32).reshape(60, 5, 4)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_shards(name, array, cuts, save=np.save):
    for number, part in enumerate(np.split(array, cuts)):
        save(name.format(number), part)


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(cuts=st.lists(st.integers(0, 60), max_size=25).map(sorted))
def test_shards_of_any_sizes_are_one_array_in_natural_order(cuts):
    for name in os.listdir():
        os.remove(name)
    save_shards("x-{}.npy", CUBE, cuts)
    assert_feeds("x-*.npy", CUBE)
    assert_feeds(brim.Column("x-*.npy", "float64", scale=2), CUBE.astype("f8") * 2)


def test_shards_of_every_container():
    def save_hdf5(path, part):
        with h5py.File(path, "w") as file:
            file["x"], file["other"] = part, [1]

    cuts = [7, 7, 30]
    save_shards("f{}.npy", CUBE, cuts, lambda path, part: np.save(path, np.asfortranarray(part)))
    save_shards("{}.npz", CUBE, cuts, lambda path, x: np.savez_compressed(path, x=x, y=x[:, 0, 0]))
    save_shards("{}.h5", CUBE, cuts, save_hdf5)
    save_shards("{}.zarr", CUBE, [9], lambda path, part: zarr.create_array(path, data=part))
    np.save("f1.npy", [])
    for data in ("f*.npy", "*.zarr", brim.Column("*.npz", key="x"), brim.Column("*.h5", key="x")):
        assert_feeds(data, CUBE)
    np.testing.assert_equal(*brim.Feed("*.npz", 99, shuffle=False), {"x": CUBE, "y": CUBE[:, 0, 0]})


def test_shards_are_split_and_restored_as_an_array_is():
    save_shards("x-{}.npy", CUBE, [3, 40])
    ours, theirs = (brim.Feed(data, 4, shard=(1, 2)).split(0.2)[0] for data in ("x-*.npy", CUBE))
    ours.restore({**theirs.state(), "batch": 2})
    assert lists(ours) == lists(theirs)[2:]


def test_there_may_be_more_shards_than_descriptors():
    save_shards("x-{}.npy", np.arange(600), 300)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 50, limits[1]))
    try:
        assert_feeds("x-*.npy", np.arange(600))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_shards_that_do_not_line_up_are_refused():
    labels = np.arange(60)
    save_shards("x-{}.npy", CUBE, [20, 40])
    save_shards("y_{:03}.npy", labels, [20, 40])
    for x, y in brim.Feed(("x-*.npy", "y_*.npy")):
        np.testing.assert_array_equal(x, CUBE[y])
    save_shards("fewer-{}.npy", labels, [20])
    save_shards("uneven-{}.npy", labels, [20, 41])
    os.rename("y_002.npy", "y_003.npy")
    for pattern, cause in [
        ("fewer-*.npy", "they match 3 and 2 files"),
        ("uneven-*.npy", "x-1.npy has 20 rows, and .*uneven-1.npy has 21"),
        ("y_*.npy", "x-2.npy would go with .*y_003.npy"),
    ]:
        with pytest.raises(ValueError, match=f"do not line up: .*{cause}"):
            brim.Feed(("x-*.npy", pattern))
    for odd in (CUBE.astype("f8"), CUBE[:, 1:]):
        np.save("x-1.npy", odd)
        with pytest.raises(ValueError, match=r"x-1.npy has rows of .*x-0.npy has rows of float32"):
            brim.Feed("x-*.npy")
    with pytest.raises(FileNotFoundError, match="no file matches"):
        brim.Feed("z-*.npy")
    save_shards("s-{}-of-4.npy", labels, 3)
    with pytest.raises(ValueError, match="matches 3 of 4 shards"):
        brim.Feed("s-*.npy")


def test_a_shard_that_shrinks_is_an_error():
    save_shards("x-{}.npy", np.ones((3000, 500)), 3)
    batches = iter(brim.Feed("x-*.npy", 2))
    next(batches)
    os.truncate("x-1.npy", 0)
    with pytest.raises(ValueError, match=r"x-1.npy has changed .* cut short"):
        list(batches)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": (7, 2, 3)},
        {"chunks": (60, 1, 4), "zarr_format": 2, "order": "F"},
        {"chunks": (4, 5, 1), "shards": (16, 5, 2)},
    ],
)
def test_zarr_open_or_by_path(options):
    array = zarr.create_array("a.zarr", data=CUBE, **options)
    for data in (array, "a.zarr"):
        assert_feeds(data, CUBE)


@pytest.mark.parametrize("room", [2_000, 1 << 20])  # for a few chunks in a tile, or for all
@pytest.mark.parametrize("layout", [{}, {"shards": (14, 4, 2)}, {"zarr_format": 2, "order": "F"}])
def test_zarr_with_chunks_that_were_never_written(monkeypatch, room, layout):
    monkeypatch.setattr("brim._data.files.BLOCK_BYTES", room)
    array = zarr.create_array(
        "a.zarr", shape=CUBE.shape, dtype=">f4", chunks=(7, 2, 1), fill_value=-1, **layout
    )
    array[:30] = CUBE[:30]
    array[45:, 2:, 1] = CUBE[45:, 2:, 1]
    np.testing.assert_array_equal(joined(brim.Feed("a.zarr", shuffle=False)), array[:])


def test_zarr_with_a_pipeline_that_fills_the_result_itself(monkeypatch):
    """As zarrs-python's does."""
    array = zarr.create_array("a.zarr", data=CUBE, chunks=(7, 2, 3))
    pipeline = type(array.async_array.codec_pipeline)
    read = pipeline.read

    def read_in_place(self, chunks, out, **options):
        return read(self, chunks, zarr.buffer.cpu.NDBuffer(out.as_ndarray_like()), **options)

    monkeypatch.setattr(pipeline, "read", read_in_place)
    assert_feeds(array, CUBE)


@pytest.mark.parametrize("room", [1, 1 << 20])
def test_zarr_in_any_store_and_under_a_running_loop(monkeypatch, room):
    async def as_in_a_notebook(store):
        assert_feeds(zarr.open(store), CUBE)

    monkeypatch.setattr("brim._data.files.TILES_UNDER_WAY_BYTES", room)  # for one thread, or all
    for store in ("a.zarr", zarr.storage.MemoryStore()):
        zarr.create_array(store, data=CUBE, chunks=(7, 2, 4))
        asyncio.run(as_in_a_notebook(store))


@pytest.mark.parametrize("dtype", ["u1", "i2", "S3", "f4", "f8", "c16"])
def test_chunks_that_are_narrower_than_a_row(dtype):
    class Chunked:
        shape, chunks = (60, 5, 4), None

        def __getitem__(self, tile):
            return values[tile]

    values = CUBE.astype("i2").astype(dtype)
    Chunked.dtype = values.dtype
    for Chunked.chunks in (60, 2, 1), (50, 5, 3), (41, 1, 4):
        assert_feeds(Chunked(), values)


def test_a_copy_that_loses_its_pages_is_an_error(tmp_path):
    with open(tmp_path / "copy", "w+b") as file:
        file.truncate(CUBE.nbytes)
        writer = tiles.TileWriter(file.fileno(), CUBE.shape, CUBE.strides)
        tile = np.s_[0:60, 0:2, 0:4]
        writer.write(tile, [(tile, CUBE[tile].copy())])
        file.truncate(0)
        with pytest.raises(OSError, match="set TMPDIR"):
            writer.write(tile, [(tile, CUBE[tile].copy())])


def test_a_zarr_group_is_a_dict():
    group = zarr.open_group("g.zarr", mode="w")
    group["x"] = CUBE
    group.create_array("inner/y", shape=(60,), dtype="i2", chunks=(8,), fill_value=7)[:9] = 1
    expected = {"inner": {"y": group["inner/y"][:]}, "x": CUBE}
    for data in (group, "g.zarr"):
        np.testing.assert_equal(*brim.Feed(data, 60, shuffle=False), expected)
        assert_feeds(brim.Column(data, key="inner/y"), expected["inner"]["y"])
    with open("g.zarr/x/c/0/0/0", "r+b") as chunk:
        chunk.truncate(20)
    with pytest.raises(ValueError, match=r"g.zarr\['x'\] are damaged"):
        brim.Feed("g.zarr")


def test_a_lazy_array_is_read_in_blocks_and_once(either_size):
    class Lazy:
        shape, dtype = CUBE.shape, CUBE.dtype

        def __len__(self):
            return len(CUBE)

        def __array__(self, *_, **__):
            raise AssertionError("loaded whole")

        def __getitem__(self, rows):
            sizes.append(len(CUBE[rows]))
            return CUBE[rows]

    sizes = []
    np.testing.assert_array_equal(joined(brim.Feed(Lazy(), shuffle=False)), CUBE)
    assert sizes == ([2] * 30 if either_size == "streamed" else [60])


def test_a_missing_library_is_named(monkeypatch):
    zarr.create_array("a.zarr", data=CUBE)
    h5py.File("a.h5", "w").close()
    pd.DataFrame({"x": [1]}).to_parquet("a.parquet")
    for path, library in {"a.zarr": "zarr", "a.h5": "h5py", "a.parquet": "pyarrow"}.items():
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(ImportError, match=f"{path} needs {library}: pip install {library}"):
            brim.Feed(path)


def advice(path):
    with pytest.raises(ValueError, match="give ") as refusal:
        brim.Feed(path)
    return str(refusal.value)


def test_other_paths_get_the_line_that_loads_them(tmp_path):
    tokens = np.array([65535, 65535, 7], "uint16")  # which begin as an Arrow stream does
    tokens.tofile("it's.bin")
    line = re.search(r"np\.memmap\(.*\)", advice("it's.bin"))[0]
    assert_feeds(eval(line), tokens)

    (tmp_path / "a.tsv").write_text("PK\ty\n1\t2\n")
    line = re.search(r"dict\(.*\)", advice("a.tsv"))[0]
    np.testing.assert_equal(*brim.Feed(eval(line, {"pandas": pd})), {"PK": [1], "y": [2]})

    os.makedirs("shards/part")
    save_shards("shards/part/{}.npy", CUBE, 2)
    assert_feeds(eval(advice("shards").split("pattern ")[1]), CUBE)

    with zarr.storage.ZipStore("zarr.zip", mode="w") as store:
        zarr.create_array(store, data=CUBE)
    assert "zarr.zip is a zip archive with no .npy file" in advice("zarr.zip")

    os.makedirs("pets/cat")
    (tmp_path / "pets/cat/1.JPG").write_bytes(b"\xff\xd8\xff")
    for path in ("pets", "pets/*/*.JPG"):
        assert re.search(r"ImageFolder\('[^']*pets', transform\)", advice(path))


def test_token_windows_over_a_memory_map():
    np.arange(1000, dtype="uint16").tofile("tokens.bin")
    tokens = np.memmap("tokens.bin", dtype="uint16", mode="r")
    for step in (1, 16):
        windows = np.lib.stride_tricks.sliding_window_view(tokens, 17)[::step]
        assert_feeds(brim.Column(windows[:, 1:], "int64"), windows[:, 1:].astype("int64"))
