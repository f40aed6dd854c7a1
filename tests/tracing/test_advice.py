"""The closing message and replay's advice, tried by running the job again."""

import re

import pytest

from running import MIB
from tracing.server import advised_size
from tracing.traces import only_device, said


@pytest.mark.parametrize(
    ("framework", "model", "size", "mib"),
    [
        ("torch", "mlp", 256, 500),
        ("torch", "bert", 64, 2662),
        ("jax", "flax-dense", 256, 400),
        ("tensorflow", "xla", 256, 296),
    ],
)
def test_the_advised_batch_fits_with_little_to_spare(server, framework, model, size, mib):
    jobs = server(framework, traced=False)
    output = jobs.run("train", model, size, mib=mib)
    assert re.search(r"The peak holds \S+ MiB of weights, \S+ MiB of optimizer state", output)
    assert "crosses the bus in a step" in output
    advised = advised_size(output, size)
    assert "brim:" not in jobs.run("train", model, advised, mib=mib)
    assert "overflowed" in jobs.run("train", model, int(advised / 0.85) + 1, mib=mib)


@pytest.mark.parametrize("offloads", [True, False])
def test_so_does_one_whose_shapes_vary(server, offloads):
    def run(size):
        settings = {} if offloads else {"BRIM_NO_OFFLOAD": "1"}
        return server("torch", traced=False).run("varying", size, mib=500, **settings)

    advised = advised_size(run(256), 256)
    assert "brim:" not in run(advised)
    assert "overflowed" in run(int(advised / 0.85) + 1)


@pytest.mark.parametrize(("framework", "model"), [("jax", "flax-dense"), ("tensorflow", "xla")])
def test_replay_finds_the_card_for_which_xla_recomputes(server, framework, model):
    traced, jobs = server(framework, traced=True), server(framework, traced=False)
    traced.run("train", model, 256)
    assert "XLA planned this run for 8.00 GiB" in said("replay", traced.trace)
    for _ in range(2):
        limit = re.search(r"trace it again with --limit (\d+M)", said("replay", traced.trace))[1]
        traced.run("train", model, 256, BRIM_LIMIT=limit)
    answer = only_device("replay", traced.trace)
    assert not answer["may_be_replanned"]
    needed = answer["card_bytes"] // MIB
    assert "brim:" not in jobs.run("train", model, 256, mib=round(needed * 1.02 / 2) * 2)
    assert "overflowed" in jobs.run("train", model, 256, mib=round(needed * 0.95 / 2) * 2)


@pytest.mark.parametrize("mib", [230, 264])
def test_far_from_fitting_it_leaves_room_for_what_xla_may_stop_recomputing(server, mib):
    """On the first card the advised batch keeps a sixth more for each row. On the second it does
    not, which nothing foretells, so the same margin leaves more than 15% unused."""
    jobs = server("jax", traced=False)
    advised = advised_size(jobs.run("train", "flax-dense", 256, mib=mib), 256)
    assert "brim:" not in jobs.run("train", "flax-dense", advised, mib=mib)
    assert "overflowed" in jobs.run("train", "flax-dense", int(advised / 0.8) + 1, mib=mib)


def test_it_fits_whether_or_not_grappler_swaps(server):
    """The same job has a peak of 480 MiB in one run and 580 in the next."""
    jobs = server("tensorflow", traced=False)
    advised = advised_size(jobs.run("train", "dynamic", 200, mib=400), 200)
    assert "brim:" not in jobs.run("train", "dynamic", advised, mib=400)
    assert "overflowed" in jobs.run("train", "dynamic", int(advised / 0.6), mib=400)


@pytest.mark.parametrize(("backend", "mib"), [("jax", 180), ("torch", 260)])
def test_keras_is_advised_on_other_backends_by_its_full_batch(server, backend, mib):
    jobs = server(backend, traced=False)
    output = jobs.run("train_keras", backend, 48, mib=mib)
    assert "56.1 MiB of optimizer state" in output
    assert "in place of 3072" in output
    assert "brim:" not in jobs.run("train_keras", backend, advised_size(output, 48), mib=mib)


def test_where_no_batch_would_do_it_says_what_would(server):
    jobs = server("torch", traced=False)
    output = jobs.run("train", "mlp", 4, mib=100)
    assert "no batch is small enough" in output
    needed = float(re.search(r"give it (\S+) MiB of GPU memory", output)[1])
    assert "brim:" not in jobs.run("train", "mlp", 4, mib=round(needed / 2) * 2)
    limit = re.search(
        r"raise the limit to (\S+ MiB)", jobs.run("train", "mlp", 4, BRIM_LIMIT="99M")
    )
    assert "brim:" not in jobs.run("train", "mlp", 4, BRIM_LIMIT=limit[1].replace(" ", ""))


def test_data_on_the_card_is_not_blamed_on_the_batch(server):
    output = server("tensorflow", traced=False).run("data_on_the_card", mib=200)
    assert "no batch is small enough. Or else keep less data on the card" in output
    assert re.search(r"26\d.\d MiB of other tensors that outlast a step", output)


def test_replay_flushes_pytorchs_cache_and_advises_too(server):
    traced, jobs = server("torch", traced=True), server("torch", traced=False)
    traced.run("train", "resnet18", 64)
    needed = only_device("replay", traced.trace)["card_bytes"] // MIB
    assert needed < 0.95 * only_device("report", traced.trace)["peak_bytes"] / MIB
    assert "overflowed" not in jobs.run("train", "resnet18", 64, mib=round(needed * 1.02 / 2) * 2)
    assert "overflowed" in jobs.run("train", "resnet18", 64, mib=round(needed * 0.95 / 2) * 2)
    limit = f"{needed * 3 // 4}M"
    advised = advised_size(said("replay", traced.trace, "--limit", limit), 64)
    assert "overflowed" not in jobs.run("train", "resnet18", advised, BRIM_LIMIT=limit)
