"""Offloading on the simulated card, which is told what each operator reads and writes.

Run by pytest, with PyTorch, under `brim run --limit 256M`. The tests share one offloader, in order.
"""

import contextlib
import functools
import gc
import os
import random
import sys

import pytest
import torch
from torch import nn
from touching import LIMIT, MIB, upheavals

import brim
from brim import _native
from brim._frameworks.torch import offload
from card import control

pytest_plugins = ["touching"]

WIDTH = 1024  # a weight is 4 MiB
CHANCE = random.Random(os.environ.get("CARD_SEED"))
PYTORCHS_OWN = (nn.Module.__call__, torch.autograd._engine_run_backward)


def stack(depth):
    layers = ((nn.Linear(WIDTH, WIDTH, device="cuda"), nn.GELU()) for _ in range(depth))
    return nn.Sequential(*(module for layer in layers for module in layer))


def training(depth, rows):
    model = stack(depth)
    optimizer = torch.optim.AdamW(model.parameters())

    def step(rows=rows):
        model(torch.zeros(rows, WIDTH, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def adapting():
    """A frozen model that is larger than the card, behind one layer that learns."""
    model = nn.Sequential(stack(1), stack(72).requires_grad_(False))
    return lambda: model(torch.zeros(16, WIDTH, device="cuda")).sum().backward()


def serving():
    model = stack(80)
    return torch.inference_mode()(lambda: model(torch.zeros(512, WIDTH, device="cuda")))


JOBS = {
    "saved": functools.partial(training, 6, 6144),
    "state": functools.partial(training, 16, 512),
    "adapter": adapting,
    "weights": serving,
}


def addresses_of(tensors):
    """Unseen, since `data_ptr()` would itself keep them in place."""
    return [torch._C.StorageBase.data_ptr(each.untyped_storage()) for each in tensors]


def settled(step):
    for _ in range(4):
        step()
    return step


gc.freeze()  # what has been imported only slows the collections


def test_a_job_that_fits_has_no_hook():
    settled(training(2, 64))
    assert offload.active is None
    assert (nn.Module.__call__, torch.autograd._engine_run_backward) == PYTORCHS_OWN
    assert f"{offload.__name__}.offloader" not in sys.modules


def test_saved_tensors_leave_in_the_step_after_the_first_overflow(touches):
    step = JOBS["saved"]()
    step()
    first, touches.in_place = touches.in_place, 0
    step()
    assert offload.active.link.allocated > 0
    assert touches.in_place < first / 4


@pytest.mark.parametrize("job", JOBS)
def test_a_warm_step_works_on_the_card_and_maps_nothing(job, touches):
    step = settled(JOBS[job]())
    before, copies, touches.in_place = upheavals(), control.calls("cuMemcpyAsync"), 0
    step()
    assert upheavals() == before
    assert control.calls("cuMemcpyAsync") > copies
    assert touches.in_place == 0
    assert brim.stats().reserved <= LIMIT < brim.stats().in_use


def uneven():
    """Its activations shrink with depth as a convolutional network's do, and leave uneven gaps."""
    widths = [768, 192, 768, 192, 1536, 384, 384, 96, 768, 192, 192, 96, 384, 96, 96]
    layers = ((nn.Linear(*pair), nn.GELU()) for pair in zip(widths, widths[1:]))
    model = nn.Sequential(*(module for layer in layers for module in layer)).cuda()
    return lambda: model(torch.zeros(8192, widths[0], device="cuda")).sum().backward()


def test_a_plan_packs_at_once_and_little_more_than_the_excess_leaves(touches):
    step = uneven()
    for _ in range(3):
        step()
    before, touches.in_place = upheavals(), 0
    step()
    assert (upheavals(), touches.in_place) == (before, 0)
    card, layout = control.measure(0), offload.active.layout
    assert card.host_pages == layout._gaps == 0
    assert 0 <= card.pinned - offload.active._routine.plan.leaving <= LIMIT // 64


def test_a_plan_is_not_made_for_the_heap_under_another_models_graph(touches):
    """As in a GAN, whose generator's graph outlasts the critic's first backward pass."""
    generator, critic = stack(3), stack(3)

    def step():
        real = torch.zeros(4096, WIDTH, device="cuda")
        fake = generator(real)
        (critic(real).sum() + critic(fake.detach()).sum()).backward()
        critic(fake).sum().backward()

    settled(step)()
    routine = offload.active.layout._routines[generator][True]
    assert routine.plan.leaving > 0
    assert routine.plan.waste < LIMIT // 4


def test_a_loss_outside_the_model_is_measured_closely():
    """Its temporaries come and go between two readings."""
    model = stack(6)

    def step():
        output = model(torch.zeros(6144, WIDTH, device="cuda"))
        for _ in range(8):
            output = output + 1
        output.sum().backward()

    settled(step)
    profile = offload.active.layout._routines[model][True].profile
    assert max(profile.demand) - profile.base < (2 * 6 + 4) * 6144 * WIDTH * 4


def test_a_loop_over_one_cell_is_planned_whole(touches):
    """It grows after it has been planned, and nothing in its first call's inputs shows that."""
    cell = stack(1)

    def step(length):
        state = torch.zeros(1024, WIDTH, device="cuda")
        for _ in range(length):
            state = cell(state)
        state.sum().backward()

    settled(lambda: step(36))
    settled(lambda: step(60))
    touches.in_place = 0
    step(60)
    assert touches.in_place == offload.active.layout._gaps == 0


def test_requests_of_a_prompt_and_many_tokens_settle():
    model = stack(64)

    @torch.no_grad()
    def request():
        for rows in (2048, *[1] * 3):
            model(torch.zeros(rows, WIDTH, device="cuda"))

    request()
    offload.active.layout._routines[model][False].patience = 2
    settled(request)
    before = upheavals()
    request()
    assert upheavals() == before


def test_the_jobs_own_history_of_allocations_is_left_as_it_is():
    """It begins while brim is recording a step."""
    model = stack(6)
    loss = model(torch.zeros(6144, WIDTH, device="cuda")).sum()
    assert torch._C._cuda_isHistoryEnabled()
    torch.cuda.memory._record_memory_history(context=None)
    try:
        torch.zeros(12345, dtype=torch.uint8, device="cuda")
        loss.backward()
        settled(lambda: model(torch.zeros(6144, WIDTH, device="cuda")).sum().backward())
        assert torch._C._cuda_isHistoryEnabled()
        history = torch.cuda.memory._snapshot()["device_traces"][0]
        assert next(each for each in history if each["action"] == "alloc")["size"] == 12345
    finally:
        torch.cuda.memory._record_memory_history(None)


def test_a_memory_pool_does_not_bring_flushes_back():
    step = settled(JOBS["saved"]())
    pool, refusals = torch.cuda.MemPool(), offload.active.link.room().flushes
    with torch.cuda.use_mem_pool(pool):
        pass
    torch.empty(LIMIT, dtype=torch.uint8, device="cuda")
    assert offload.active.link.room().flushes == refusals
    del step


def test_lengths_and_streams_that_change():
    step, streams = training(6, 6144), [torch.cuda.Stream(), torch.cuda.default_stream()]
    for _ in range(16):
        torch.cuda.synchronize()
        with torch.cuda.stream(CHANCE.choice(streams)):
            step(CHANCE.randrange(3000, 6500))


def test_parked_weights_keep_their_bytes_and_go_with_their_model():
    model = stack(80)
    for number, layer in enumerate(model[::2]):
        layer.weight.data.copy_(torch.full((WIDTH, WIDTH), float(number)))
    settled(torch.no_grad()(lambda m=model: m(torch.zeros(8, WIDTH, device="cuda"))))
    assert offload.active.lot.parked_bytes() > 24 * MIB
    for number, layer in enumerate(model.cpu()[::2]):
        assert layer.weight.min() == number == layer.weight.max()
    assert control.measure(0).pinned == 0


def test_offloading_stops_once_the_job_fits_again():
    step = settled(serving())
    del step
    gc.collect()
    step = settled(training(2, 64))
    copies = control.calls("cuMemcpyAsync")
    step()
    assert control.calls("cuMemcpyAsync") == copies
    assert control.measure(0).pinned == 0


def test_no_weight_moves_that_has_been_exported():
    model = stack(80).requires_grad_(False)
    exported = [torch.utils.dlpack.to_dlpack(layer.weight) for layer in model[:60:2]]
    addresses = addresses_of(layer.weight for layer in model[:60:2])
    settled(lambda: model(torch.zeros(8, WIDTH, device="cuda")))
    assert offload.active.lot.parked_bytes() > 0
    assert addresses == addresses_of(layer.weight for layer in model[:60:2])
    del exported


def test_no_weight_moves_that_has_shown_its_array_interface():
    model = stack(80).requires_grad_(False)
    shown = [layer.weight for layer in model[:60:2]]
    addresses = [weight.__cuda_array_interface__["data"][0] for weight in shown]
    settled(lambda: model(torch.zeros(8, WIDTH, device="cuda")))
    assert offload.active.lot.parked_bytes() > 0
    assert addresses == addresses_of(shown)


# Bugs that others have shipped. Each job is in order, and is not once its guard is taken out.


def on_a_new_stream():
    step = settled(JOBS["saved"]())
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()

    def run():
        with torch.cuda.stream(stream):
            step()

    return run


def with_a_prefetcher():
    """The batch belongs to a loader's stream, which reuses it as soon as it is freed."""
    model, loader = stack(18), torch.cuda.Stream()

    def load(*_):
        with torch.cuda.stream(loader):
            return torch.zeros(2048, WIDTH, device="cuda")

    class Fed(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = model

        def forward(self):
            x = load()
            torch.cuda.current_stream().wait_stream(loader)
            for layer in self.layers:
                x = layer(x)
            load()
            return x

    fed = Fed()

    def step():
        torch.cuda.synchronize()
        fed().sum().backward()

    return step


def free_without_waiting(link):
    wait = link.wait
    return {"wait": lambda ticket: None if ticket % 2 else wait(ticket)}


def use_without_waiting(link):
    wait = link.wait
    return {"wait": lambda ticket: wait(ticket) if ticket % 2 else None}


def unordered(inward):
    def copies(link):
        idle = torch.cuda.Stream()

        def copy(*ends):
            return _native.link_copy(link._link, inward, *ends, idle.cuda_stream)

        return {"copy_in" if inward else "copy_out": copy}

    return copies


BUGS = {
    "freed while it is being copied": (JOBS["saved"], free_without_waiting),
    "state freed before it is home": (JOBS["state"], free_without_waiting),
    "used before it has arrived": (JOBS["saved"], use_without_waiting),
    "a weight used before it has arrived": (JOBS["weights"], use_without_waiting),
    "copied before it is computed": (JOBS["saved"], unordered(inward=False)),
    "a reload overtakes its offload": (JOBS["saved"], unordered(inward=True)),
    "a stream from start-up": (on_a_new_stream, lambda link: {"current_stream": lambda: 0}),
    "freed to another stream": (with_a_prefetcher, lambda link: {"protect": lambda _: None}),
}


@contextlib.contextmanager
def replaced(link, methods):
    vars(link).update(methods)
    try:
        yield
    finally:
        for name in methods:
            delattr(link, name)


@pytest.mark.parametrize("bug", BUGS)
def test_a_guard_is_needed(bug):
    job, break_guard = BUGS[bug]
    step = settled(job())
    assert control.take_violation() == b""
    link = offload.active.link
    if job is on_a_new_stream:
        link.follow_stream()
    with replaced(link, break_guard(link)):
        step()
        step()
    torch.cuda.synchronize()
    assert control.take_violation() != b""


def run_with_a_detour_to_the_cpu():
    class Detour(nn.Module):
        def forward(self, x):
            y = x.cpu().sin()
            saved.append((y.grad_fn, addresses_of([y.grad_fn._saved_self])))
            return y.cuda()

    saved, model = [], nn.Sequential(stack(1), Detour(), stack(18))
    for _ in range(4):
        loss = model(torch.zeros(2048, WIDTH, device="cuda")).sum()
        node, address = saved.pop()
        assert addresses_of([node._saved_self]) == address
        loss.backward()


def test_the_guard_for_tensors_on_the_cpu_is_needed(monkeypatch):
    run_with_a_detour_to_the_cpu()
    monkeypatch.setattr(f"{offload.__name__}.step.is_plain", lambda *_: True)
    with pytest.raises(NotImplementedError, match="record_stream"):
        run_with_a_detour_to_the_cpu()


def test_going_by_identity_and_not_by_address_is_needed(monkeypatch, touches):
    """The address of a tensor that has left soon belongs to another."""

    def by_address(step, storage):
        for key, saved in step._saved.items():
            first_addresses.setdefault(saved, (key, saved.address_on_card()))
        known = (first_addresses[saved] for saved in step._saved.values())
        address = torch._C.StorageBase.data_ptr(storage)
        return next((key for key, first in known if first == address), None)

    def bytes_used_in_place():
        touches.in_place = 0
        step()
        return touches.in_place

    step = settled(training(6, 10240))
    assert bytes_used_in_place() == 0
    first_addresses = {}
    monkeypatch.setattr(f"{offload.__name__}.step.Step._key_of", by_address)
    assert bytes_used_in_place() > 0


def test_no_weight_moves_while_a_graph_may_have_its_address():
    """This comes last, since a capture counts for the rest of the process."""
    graph, counter = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
    with torch.cuda.graph(graph):
        counter += 1
    model = stack(80)
    addresses = addresses_of(model.parameters())
    settled(torch.no_grad()(lambda: model(torch.zeros(8, WIDTH, device="cuda"))))
    assert addresses == addresses_of(model.parameters())
