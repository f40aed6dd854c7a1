"""Prints the tables of docs/offload.md. All times but the CPU's are the simulated card's model.

Each figure is a warm step's time under a limit, over its time on a card that is large enough. The
peers run under `brim run --no-offload`, so that what they leave over the limit overflows.
"""

from __future__ import annotations

import argparse
import functools
import json
import statistics
import sys
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
sys.path.insert(0, str(BENCH.parent / "tests"))

from card import harness  # noqa: E402

CARD_MIB = 49152
RATIOS = (1.1, 1.25, 2)
TRAININGS, INFERENCES = ("gpt2", "resnet50", "vit", "llama-1b"), ("prefill", "decode")
METHODS = {
    "brim": TRAININGS + INFERENCES,
    "in-place": TRAININGS + INFERENCES,
    "save_on_cpu": TRAININGS,
    "accelerate": INFERENCES,
    "checkpointing": TRAININGS,
}
PARTS = (*METHODS, "settling", "memory", "varying", "cpu")


def figures_of(options: list[str], script: str, *arguments: object) -> Any:
    job = [harness.OTHERS / "bin" / "python", BENCH / script, *arguments]
    command = [sys.executable, "-m", "brim", "run", "--quiet", *options, "--", *job]
    result = harness.run(command, harness.others_environment(CARD_MIB), timeout=900)
    if result.returncode != 0:
        sys.exit(result.stdout)
    return json.loads(result.stdout.rpartition("figures: ")[2].partition("\n")[0])


@functools.cache
def fitting(workload: str) -> Any:
    return figures_of([], "offload_job.py", workload, "--modelled", "--steps=2")


def limit_for(workload: str, ratio: float) -> str:
    return f"--limit={int(fitting(workload)['tensors_peak'] / ratio) >> 20}M"


@functools.cache
def run_of(method: str, workload: str, ratio: float) -> Any:
    """The peers have no plan to settle."""
    options, arguments = [limit_for(workload, ratio)], [workload, "--modelled"]
    if method != "brim":
        options.append("--no-offload")
        arguments += ["--steps=2" if workload in INFERENCES else "--steps=3"]
        arguments += [f"--peer={method}"] if method != "in-place" else []
    return figures_of(options, "offload_job.py", *arguments)


def steps_of(method: str, workload: str, ratio: float) -> list[float]:
    """As multiples of a step that fits."""
    seconds = run_of(method, workload, ratio)["seconds"]
    return [each / fitting(workload)["seconds"][-1] for each in seconds]


def warm_step(method: str, workload: str, ratio: float) -> float:
    """A peer's steps vary with what happens to overflow, and it is given its best."""
    steps = steps_of(method, workload, ratio)
    return steps[-1] if method == "brim" else min(steps[1:])


def print_method(method: str) -> None:
    for workload in METHODS[method]:
        warm = (f"{warm_step(method, workload, ratio):.2f}" for ratio in RATIOS)
        print(f"| {method} | {workload} | {' | '.join(warm)} |", flush=True)
    if METHODS[method] != INFERENCES:
        columns = ([warm_step(method, each, ratio) for each in TRAININGS] for ratio in RATIOS)
        means = (f"{statistics.geometric_mean(column):.2f}" for column in columns)
        print(f"| {method} | trainings, geometric mean | {' | '.join(means)} |", flush=True)


def first_warm_step(workload: str, ratio: float) -> int:
    """From which on no step maps, unmaps, pins or frees anything."""
    counts = run_of("brim", workload, ratio)["driver_calls"]
    return int(counts.index(counts[-1])) + 2


def print_settling() -> None:
    for workload in METHODS["brim"]:
        whole = fitting(workload)
        steps = (f"{each * whole['seconds'][-1]:.2f}" for each in steps_of("brim", workload, 1.25))
        fits = f"{whole['tensors_peak'] >> 20} MiB | {whole['seconds'][-1]:.3f}"
        warm = "/".join(str(first_warm_step(workload, ratio)) for ratio in RATIOS)
        print(f"| {workload} | {fits} | {' | '.join(steps)} | warm from step {warm} |", flush=True)


def print_varying() -> None:
    """Of 26 steps, all but the first four. When lengths rise, each step is a new longest."""
    longest = steps_of("brim", "gpt2", 1.25)[-1] * fitting("gpt2")["seconds"][-1]
    for workload in ("gpt2-varying", "gpt2-rising"):
        arguments = (workload, "--modelled", "--steps=26")
        seconds = figures_of([limit_for("gpt2", 1.25)], "offload_job.py", *arguments)["seconds"]
        steps = [each / longest for each in seconds[4:]]
        print(
            f"{workload}, over the longest repeated: {statistics.mean(steps):.2f} on average, "
            f"and {max(steps):.2f} at worst"
        )


def print_memory() -> None:
    """The excess is that of the tensors, with no gaps between them."""
    print("Percent of the limit: on the card, on the host past the excess, the same at worst")
    for workload in METHODS["brim"]:
        cells, peak = [], fitting(workload)["tensors_peak"]
        for ratio in RATIOS:
            run, limit = run_of("brim", workload, ratio), peak / ratio
            past = (run[name] - (peak - limit) for name in ("host_bytes", "host_peak"))
            cells.append(" / ".join(f"{100 * n / limit:.0f}" for n in (run["card_bytes"], *past)))
        print(f"| {workload} | {' | '.join(cells)} |", flush=True)


def print_cpu() -> None:
    cost = figures_of(["--limit=480M"], "offload_cost.py")
    print(f"{cost['microseconds']:.1f} us of real CPU time for each of {cost['saved']} tensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    print(f"Modelled. Peak over limit: {', '.join(map(str, RATIOS))}")
    others = {"settling": print_settling, "memory": print_memory}
    others |= {"varying": print_varying, "cpu": print_cpu}
    for part in parts:
        others.get(part, functools.partial(print_method, part))()


if __name__ == "__main__":
    main()
