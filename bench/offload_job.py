"""Steps one public model, and prints each step's time: modelled with --modelled, and else real.

It needs PyTorch, transformers, timm and accelerate. The weights are whatever the memory held.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import json
import time
from collections.abc import Callable
from typing import Any

import torch

Step = Callable[[], object]
Shares = tuple[float, ...]

# Shares of the longest sequence.
VARYING = (0.7, 0.4, 0.9, 0.55, 1, 0.8, 0.3, 0.95, 0.6, 0.85)
RISING = tuple(0.8 + 0.008 * step for step in range(26))
UPHEAVALS = ("cuMemMap", "cuMemUnmap", "cuMemAlloc", "cuMemFree", "cuMemHostAlloc", "cuMemFreeHost")


def materialize(build: Callable[[], Any], peer: str | None) -> Any:
    with torch.device("meta"):
        model = build()
    if peer == "accelerate":
        import accelerate

        return accelerate.cpu_offload(model.to_empty(device="cpu"), torch.device("cuda"))
    model.to_empty(device="cuda")
    getattr(model, "tie_weights", lambda: None)()
    return model


def language_model(name: str) -> Any:
    import transformers.masking_utils

    # The ids are one sequence. The library asks the card whether they are, and a simulated card
    # answers at random, with a mask for each layer as the result.
    transformers.masking_utils.find_packed_sequence_indices = lambda _: None
    if name == "gpt2":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    width, depth = (2048, 16) if name == "llama-1b" else (4096, 32)
    shape = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=width // 4 * 11,
        num_hidden_layers=depth,
        num_attention_heads=width // 128,
        use_cache=False,
    )
    return transformers.LlamaForCausalLM(shape)


def trainer(model: Any, loss: Callable[[], torch.Tensor], peer: str | None) -> Step:
    optimizer = torch.optim.AdamW(model.parameters())
    on_cpu = functools.partial(torch.autograd.graph.save_on_cpu, pin_memory=True)
    saving = on_cpu if peer == "save_on_cpu" else contextlib.nullcontext

    def step() -> None:
        with saving(), torch.autocast("cuda", torch.bfloat16):
            total = loss()
        total.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def text(name: str, batch: int, length: int, peer: str | None, shares: Shares = (1,)) -> Step:
    model = materialize(lambda: language_model(name), peer)
    if peer == "checkpointing":
        model.gradient_checkpointing_enable()
    lengths = (round(length * share) for share in itertools.cycle(shares))

    def loss() -> torch.Tensor:
        ids = torch.zeros(batch, next(lengths), dtype=torch.long, device="cuda")
        return model(ids, labels=ids).loss

    return trainer(model, loss, peer)


def pictures(name: str, peer: str | None) -> Step:
    import timm

    model = materialize(lambda: timm.create_model(name), peer)
    model.set_grad_checkpointing(peer == "checkpointing")
    batch = torch.zeros(128, 3, 224, 224, device="cuda")
    return trainer(model, lambda: model(batch).sum(), peer)


def inference(length: int, peer: str | None) -> Step:
    model = materialize(lambda: language_model("llama-7b").to(torch.bfloat16).eval(), peer)
    ids = torch.zeros(1, length, dtype=torch.long, device="cuda")
    return torch.no_grad()(lambda: model(ids, logits_to_keep=1))


WORKLOADS: dict[str, Callable[[str | None], Step]] = {
    "gpt2": functools.partial(text, "gpt2", 8, 1024),
    "resnet50": functools.partial(pictures, "resnet50"),
    "vit": functools.partial(pictures, "vit_base_patch16_224"),
    "llama-1b": functools.partial(text, "llama-1b", 2, 2048),
    "prefill": functools.partial(inference, 4096),
    "decode": functools.partial(inference, 1),
    "gpt2-varying": functools.partial(text, "gpt2", 8, 1024, shares=VARYING),
    "gpt2-rising": functools.partial(text, "gpt2", 8, 1024, shares=RISING),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--peer", choices=("save_on_cpu", "accelerate", "checkpointing"))
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--modelled", action="store_true")
    options = parser.parse_args()
    clock, kernels = time.perf_counter, contextlib.nullcontext
    if options.modelled:
        from modelled_kernels import ModelledKernels

        from card import control

        clock, kernels = control.clock, ModelledKernels
    seconds, calls = [], []
    with kernels():
        step = WORKLOADS[options.workload](options.peer)
        for _ in range(options.steps):
            torch.cuda.synchronize()
            start = clock()
            step()
            torch.cuda.synchronize()
            seconds.append(clock() - start)
            calls += [sum(map(control.calls, UPHEAVALS))] if options.modelled else []
    figures = {"seconds": seconds, "tensors_peak": torch.cuda.max_memory_allocated()}
    if options.modelled:
        card = control.measure(0)
        figures |= {"driver_calls": calls, "card_bytes": card.used, "host_peak": card.host_peak}
        figures["host_bytes"] = card.pinned + card.host_pages
    print(f"\nfigures: {json.dumps(figures)}")


if __name__ == "__main__":
    main()
