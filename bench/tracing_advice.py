"""Whether the closing message's batch fits, and how near it and replay's card come to the truth.

Usage: tracing_advice.py [MODEL...]. Each job runs again and again on the simulated card. Where
replay asks for another trace, it gets one. Grappler swaps differently in each run, so
without XLA a Keras job fits if it does so three times running.
"""

import bisect
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from card import harness
from tracing.server import Server, advised_size
from tracing.traces import only_device

MODELS = {
    "torch": {
        "mlp": 256,
        "resnet18": 256,
        "resnet50": 128,
        "convnext_tiny": 96,
        "vit_small_patch16_224": 96,
        "gpt2": 64,
        "bert": 64,
        "llama": 64,
    },
    "jax": {"flax-dense": 256, "flax-convolutions": 256, "flax-attention": 64},
    "tensorflow": {
        mode + kind: size
        for mode in ("xla", "graph")
        for kind, size in (("", 256), ("-convolutions", 256), ("-attention", 64))
    },
}
IMPORTS = "timm " + " ".join(
    f"transformers.models.{name}.modeling_{name}" for name in ("gpt2", "bert", "llama")
)
SHARES = 0.8, 0.55  # of the smallest card
MOST_TRACES = 6


def first(values: range, holds) -> int:
    return values[min(bisect.bisect_left(values, True, key=holds), len(values) - 1)]


def measure(jobs: Server, traced: Server, model: str, size: int) -> list[str]:
    def fits(size: int, mib: int) -> bool:
        runs = range(3 if model.startswith("graph") else 1)
        return all("overflowed by" not in jobs.run("train", model, size, mib=mib) for _ in runs)

    traced.run("train", model, size, mib=32768)
    answers = [only_device("replay", traced.trace)]
    while answers[-1]["may_be_replanned"] and len(answers) < MOST_TRACES:
        traced.run("train", model, size, mib=32768, BRIM_LIMIT=str(answers[-1]["limit_bytes"]))
        answers.append(only_device("replay", traced.trace))
    foretold = answers[-1]["card_bytes"] >> 20
    cards = range(foretold // 20 * 16, foretold // 20 * 23, max(foretold // 200 * 2, 2))
    smallest = first(cards, lambda mib: fits(size, mib))
    errors = (f"{(each['card_bytes'] >> 20) / smallest - 1:+.1%}" for each in answers)
    cells = [model, f"{smallest}", ", then ".join(errors)]
    for mib in (int(share * smallest) // 2 * 2 for share in SHARES):
        advised = advised_size(jobs.run("train", model, size, mib=mib), size)
        sizes = range(advised * 9 // 10, advised * 4 // 3, max(advised // 64, 1))
        largest = first(sizes, lambda size, mib=mib: not fits(size, mib)) - 1
        verdict = "" if fits(advised, mib) else ", overflows"
        cells.append(f"{advised} of {largest}{verdict}")
    return cells


def main() -> None:
    print("| Model | Smallest card, MiB | Replay | Batch at 80% of it | At 55% |")
    print("|---|--:|--:|--:|--:|")
    for framework, sizes in MODELS.items():
        models = [model for model in sizes if model in (sys.argv[1:] or sizes)]
        if not models:
            continue
        if framework == "tensorflow":
            python, env = sys.executable, harness.environment(1)
        else:
            python, env = harness.OTHERS / "bin" / "python", harness.others_environment(1)
        env["IMPORTS"] = IMPORTS if framework == "torch" else ""
        job = f"in_{framework}.py"
        with (
            tempfile.TemporaryDirectory() as folder,
            Server(python, job, env) as jobs,
            Server(python, job, env, Path(folder, "trace")) as traced,
        ):
            for model in models:
                print("|", " | ".join(measure(jobs, traced, model, sizes[model])), "|", flush=True)


if __name__ == "__main__":
    main()
