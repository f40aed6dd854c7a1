"""Roles and names in a trace, against what the frameworks count."""

import json
import re

import pytest

from running import MIB
from tracing.server import Server, marked_line
from tracing.traces import Trace, command, label, only_device, said


def counted_in(output):
    return json.loads(output.split("counted ")[1].splitlines()[0])


def levels_of(tensors):
    return [point["bytes"] for point in tensors["timeline"]]


@pytest.mark.parametrize(
    ("framework", "model", "holder"),
    [
        ("torch", "gpt2", "GPT2LMHeadModel.transformer.h.*.mlp"),
        ("torch", "resnet18", "ResNet.layer4.*.conv2"),
        ("jax", "flax", "state.params"),
        ("jax", "flax-convolutions", "state.params"),
        ("jax", "keras", "sequential/dense"),
        ("torch", "keras", "sequential/dense"),
        ("tensorflow", "xla", "dense"),
        ("tensorflow", "graph", "dense"),
        ("keras2", "graph", "dense"),
    ],
)
def test_roles_are_what_the_framework_counts(server, framework, model, holder):
    jobs = server(framework, traced=True)
    job = ("train_keras", framework) if model == "keras" else ("train", model)
    counted = counted_in(jobs.run(*job, 8))
    tensors = only_device("report", jobs.trace)["tensors"]
    found = {row["role"]: row["most_bytes"] for row in tensors["roles"]}
    assert tensors["peak_bytes"] == pytest.approx(counted.pop("peak", tensors["peak_bytes"]), 0.05)
    assert {role: found[role] for role in counted} == pytest.approx(counted, rel=0.02)
    assert tensors["known_bytes"] >= 0.9 * tensors["peak_bytes"]
    assert any(holder in (row["holder"] or "") for row in tensors["holders"])
    assert all(row["line"].startswith("in_") for row in tensors["holders"] if row["line"])
    at_peak = {row["role"]: row["at_peak_bytes"] for row in tensors["roles"]}
    assert max(levels_of(tensors), key=lambda level: sum(level.values())) == at_peak
    if framework != "torch":
        assert max(level["other"] for level in levels_of(tensors)) <= tensors["peak_bytes"] / 5


def test_kerass_gradients_are_found_among_its_blocks(server):
    """They are all live just before an update, and none is where a large batch has its peak."""
    jobs = server("tensorflow", traced=True)
    counted = counted_in(jobs.run("clipped"))["gradients"]
    levels = levels_of(only_device("report", jobs.trace)["tensors"])
    assert max(level["gradients"] for level in levels) == pytest.approx(counted, rel=0.02)

    counted = counted_in(jobs.run("train", "graph", 64))["gradients"]
    assert "swaps differently in each run" in said("replay", jobs.trace)
    roles = only_device("report", jobs.trace)["tensors"]["roles"]
    assert next(it["at_peak_bytes"] for it in roles if it["role"] == "gradients") < counted / 2


def test_a_function_that_is_called_once_has_names(server):
    jobs = server("jax", traced=True)
    jobs.run("once")
    holders = only_device("report", jobs.trace)["tensors"]["holders"]
    assert {"params.kernel", "x", "results of apply"} <= {row["holder"] for row in holders}


def test_xlas_one_block_is_told_apart(server):
    """XLA keeps the gradients of a small batch for the end, and a large one's peak is earlier."""
    jobs = server("jax", traced=True)
    output = jobs.run("train", "flax", 8)
    assert output.count("tracing") == 1
    roles = only_device("report", jobs.trace)["tensors"]["roles"]
    gradients = next(row["at_peak_bytes"] for row in roles if row["role"] == "gradients")
    assert gradients == pytest.approx(counted_in(output)["gradients"], rel=0.02)

    jobs.run("train", "flax", 256)
    tensors = only_device("report", jobs.trace)["tensors"]
    largest = tensors["holders"][0]
    assert largest["holder"] == "step/jvp(Layers)/Dense_*/dot_general"
    assert (largest["role"], largest["line"]) == ("activations", marked_line("jax", "layers"))
    assert largest["total_bytes"] in (5 * 64 * MIB, 6 * 64 * MIB)
    assert sum(row["at_peak_bytes"] for row in tensors["roles"]) == tensors["peak_bytes"]


def test_parts_come_out_of_their_own_calls_activations_only(tmp_path):
    trace = Trace().add("label", size=label(4)).add("allocate", MIB, MIB).add("claim")
    trace.add("allocate", 8 * MIB, 2 * MIB).add("allocate", 16 * MIB, 2 * MIB)
    trace.add("part", 3 * MIB, label(2)).add("part", 2**60, label(5)).add("claim")
    roles = only_device("report", trace.save(tmp_path / "trace"))["tensors"]["roles"]
    found = {row["role"]: row["at_peak_bytes"] // MIB for row in roles if row["at_peak_bytes"]}
    assert found == {"activations": 1, "gradients": 3, "inputs": 1}


def test_the_timeline_has_a_calls_parts_only_while_its_block_is_live(tmp_path):
    trace = Trace().add("label", size=label(1)).add("allocate", 0, 2 * MIB).add("label")
    for gradients in 3, 1:
        trace.add("allocate", 1 << 30, MIB).add("allocate", 1 << 31, 7 * MIB).add("free", 1 << 31)
        trace.add("free", 1 << 30).add("part", gradients * MIB, label(2))
        trace.add("claim", size=label(4))
    path = trace.save(tmp_path / "trace")
    levels = levels_of(only_device("report", path)["tensors"])
    found = [(level["gradients"] // MIB, level["activations"] // MIB) for level in levels]
    assert found == [(0, 0), (0, 1), (3, 5), (0, 1), (0, 0), (0, 1), (1, 7), (0, 1), (0, 0)]
    rows = re.findall(r"\|(.*)", command("report", path).stdout.decode())
    assert "".join(row.ljust(72)[20] for row in rows) == ".....GGGWW"


def test_pytorchs_other_allocators_have_names_too(others, others_card, tmp_path):
    for setting in "backend:cudaMallocAsync", "expandable_segments:True":
        env = others_card(1) | {"PYTORCH_CUDA_ALLOC_CONF": setting}
        with Server(others, "in_torch.py", env, tmp_path / "trace") as jobs:
            counted = counted_in(jobs.run("train", "mlp", 8))
        roles = only_device("report", tmp_path / "trace")["tensors"]["roles"]
        found = {row["role"]: row["most_bytes"] for row in roles}
        del counted["peak"]
        assert {role: found[role] for role in counted} == pytest.approx(counted, rel=0.02)


@pytest.mark.parametrize("traced", [True, False])
def test_the_hooks_and_odd_tensors_leave_each_other_alone(server, traced):
    output = server("torch", traced=traced).run("odd_tensors", BRIM_LIMIT="100M")
    assert "refused, and went on with 1024" in output
    assert "global hooks" not in output


def test_a_role_that_is_learnt_late_holds_from_the_start(tmp_path):
    trace = Trace().add("name", size=1, text=b"fc\x1b[2J").add("label", size=label(4))
    trace.add("allocate", MIB, MIB).add("allocate", 8 * MIB, 4 * MIB).add("free", 8 * MIB)
    path = trace.add("relabel", MIB, label(2, holder=1)).add("free", MIB).save(tmp_path / "trace")
    tensors = only_device("report", path)["tensors"]
    roles = {row["role"]: row["most_bytes"] // MIB for row in tensors["roles"] if row["most_bytes"]}
    assert roles == {"gradients": 1, "activations": 4}
    assert [row["holder"] for row in tensors["holders"]] == [None, "fc?[2J"]
    assert "1.0 MiB 1 gradients fc?[2J" in said("report", path)
