"""Shuffles, shards, splits and saved positions."""

import itertools
import json
import os

import numpy as np
import pytest

import brim
from records.comparing import ID, ids, numbered

ROWS = 5000


@pytest.fixture(params=[(None, None), ("GZIP", None), ("GZIP", 2**16)], ids=str)
def records(tmp_path, request):
    """Makes feeds of 20 shards: plain, inflated to a copy, or taking several windows."""
    compression, window = request.param
    paths = numbered(tmp_path, ROWS, 20, compression)
    return lambda *size, **options: brim.TFRecords(
        paths, ID, *size, shuffle_window=window, **options
    )


def test_the_order_depends_on_seed_and_epoch_alone(records):
    feed = records(threads=1)
    first, second = ids(feed), ids(feed)
    assert sorted(first) == sorted(second) == list(range(ROWS))
    assert first[:32] != second[:32]
    other = records(7, threads=6, check=False)
    assert [ids(other), ids(other)] == [first, second]
    assert ids(records(seed=1))[:32] != first[:32]


def test_a_shuffle_mixes_shards_and_neighbours(records):
    order = np.array(ids(records()))
    assert len(set(order[:200] // (ROWS // 20))) >= 12
    assert np.mean(np.diff(order) == 1) < 0.01


@pytest.mark.parametrize("shards", [1, 7])
def test_records_are_shuffled_as_arrays_are(tmp_path, compression, shards):
    feed = brim.TFRecords(numbered(tmp_path, ROWS, shards, compression), seed=3)
    assert ids(feed) == ids(brim.Feed({"id": np.arange(ROWS)}, seed=3))


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("size", "drop"), [(50, False), (64, False), (64, True), (9999, False)])
def test_len(records, check, size, drop):
    feed = records(size, drop_remainder=drop, check=check)
    sizes = [len(batch["id"]) for batch in feed]
    assert len(sizes) == len(feed) == (ROWS // size if drop else -(-ROWS // size))
    assert sum(sizes) == (len(feed) * size if drop else ROWS)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(("world", "size"), [(4, 320), (3, 17), (32, 52)])
def test_ranks_get_each_row_once_in_equally_many_batches(records, shuffle, world, size):
    feeds = [records(size, shard=(rank, world), shuffle=shuffle) for rank in range(world)]
    for _ in range(2):
        epochs = [list(feed) for feed in feeds]
        assert {len(epoch) for epoch in epochs} == {len(feeds[0])}
        assert sorted(ids(itertools.chain(*epochs))) == list(range(ROWS))


@pytest.mark.parametrize("scatter", [True, False])
def test_a_split_never_leaks_and_is_that_of_arrays(records, scatter):
    training, validation = records().split(0.2, scatter=scatter)
    held = sorted(ids(brim.Feed({"id": np.arange(ROWS)}).split(0.2, scatter=scatter)[1]))
    for _ in range(2):
        assert sorted(ids(validation)) == held
        assert sorted(ids(training) + held) == list(range(ROWS))


@pytest.mark.parametrize("options", [{}, {"check": False}, {"shard": (1, 3)}, {"shuffle": False}])
def test_an_epoch_goes_on_from_a_saved_position(records, options):
    feed = records(**options)
    list(feed)
    batches = iter(feed)
    for _ in range(40):
        next(batches)
    state = json.loads(json.dumps(feed.state()))
    resumed = records(threads=3, **options)
    resumed.restore(state)
    assert ids(resumed) == ids(batches)
    assert ids(resumed) == ids(feed)


def test_unshuffled_records_are_inflated_once_and_come_as_they_do_in_windows(tmp_path):
    def orders(feed):
        parts = [feed, *feed.split(0.2), *feed.split(0.2, scatter=False)]
        return [ids(each) for each in parts]

    paths = numbered(tmp_path, ROWS, 7, "GZIP")
    copied = brim.TFRecords(paths, ID, shuffle=False)
    assert orders(copied) == orders(brim.TFRecords(paths, ID, shuffle=False, shuffle_window=2**20))
    for path in paths:
        os.remove(path)
    assert ids(copied) == list(range(ROWS))


@pytest.mark.parametrize("shuffle", [False, True])
def test_features_are_inferred_without_inflating_again(tmp_path, monkeypatch, shuffle):
    def with_no_files(source, plan=brim._native.records_plan_columns):
        for path in paths:
            os.remove(path)
        plan(source)

    paths = numbered(tmp_path, ROWS, 7, "GZIP")
    expected = brim.TFRecords(paths, check=False).features
    monkeypatch.setattr("brim._native.records_plan_columns", with_no_files)
    records = brim.TFRecords(paths, shuffle=shuffle)
    assert (records.features, sorted(ids(records))) == (expected, list(range(ROWS)))


def test_a_position_is_refused_where_it_would_mean_another(tmp_path):
    paths = numbered(tmp_path, 100, 2, "GZIP")
    with pytest.raises(ValueError, match="shuffle_window"):
        brim.TFRecords(paths, shuffle_window=1).restore(brim.TFRecords(paths).state())
