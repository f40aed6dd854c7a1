"""Times `brim explain` on logs of 1 GB, beside two programs that only read them.

Each log is one kind of text over and over, and ends in a real failure, whose verdict is checked.
Times are the best of the rounds, from the page cache. `wc -l` is the limit for any reader, and
`grep -ciE` looks for three phrases where brim looks for about four hundred.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import feeding

LOGS = Path(__file__).resolve().parents[1] / "tests" / "explain" / "logs"
GREP = ["grep", "-ciE", "out of memory|resource.?exhausted|killed"]


def training(rng: random.Random, step: int) -> str:
    return (
        f"2025-03-01 10:{step // 60 % 60:02}:{step % 60:02},{step % 1000:03} INFO step {step} "
        f"loss {rng.random():.4f} lr {rng.random() / 1000:.2e} grad_norm {rng.random():.3f}\n"
    )


def progress(rng: random.Random, step: int) -> str:
    done, left = "━" * (step % 20), "━" * (20 - step % 20)
    return (
        f"\r\x1b[1m{step}/90000\x1b[0m \x1b[32m{done}\x1b[0m\x1b[37m{left}\x1b[0m "
        f"{step % 90}s 25ms/step - accuracy: {rng.random():.4f} - loss: {rng.random():.4f}"
    )


def chunks(rng: random.Random, step: int) -> str:
    return (
        f"2023-10-02 16:36:14.{step % 10**6:06}: I tensorflow/tsl/framework/bfc_allocator.cc:1095] "
        f"InUse at {0x7FC942000000 + 4096 * step:x} of size {256 * rng.randint(1, 16)} "
        f"next {step}\n"
    )


def tracebacks(rng: random.Random, step: int) -> str:
    return (LOGS / "torch-adam.log").read_text().replace("\n", f"\n[rank{step % 8}]: ")


def errors(rng: random.Random, step: int) -> str:
    return f"ERROR worker {step % 8}: request {step} failed with an exception: cannot connect\n"


def refusals(rng: random.Random, step: int) -> str:
    return f"ERROR worker {step % 8}: failed to allocate {rng.randint(1, 999)} MiB: out of memory\n"


KINDS: dict[str, Callable[[random.Random, int], str]] = {
    "training lines": training,
    "progress bars": progress,
    "allocator dumps": chunks,
    "caught errors": tracebacks,
    "only errors": errors,
    "only refusals": refusals,
}


def write_log(path: Path, line: Callable[[random.Random, int], str], size: int) -> None:
    rng = random.Random(0)
    block = "".join(line(rng, step) for step in range(5000)).encode()
    with path.open("wb") as log:
        for _ in range(size // len(block) + 1):
            log.write(block)
        log.write(b"\nrestarting\n" * 20_000 + (LOGS / "tf-slices.log").read_bytes())


def best_of(rounds: int, command: list[str]) -> tuple[float, str]:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        seconds.append(time.perf_counter() - start)
    return min(seconds), output


def peak_mib(command: list[str], log: Path) -> float:
    """Read while the command waits for the end of its input. getrusage would count Python too."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        subprocess.run(["cat", log], stdout=process.stdin, check=True)
        return feeding.mib("VmHWM", f"/proc/{process.pid}/status")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brim", default=str(Path(sys.executable).with_name("brim")))
    parser.add_argument("--bytes", type=int, default=10**9)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    explain = [options.brim, "explain", "--json"]
    print(f"{'log':16} {'brim':>7} {'peak':>10} {'grep':>7} {'wc':>7}")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "job.log"
        for name, line in KINDS.items():
            write_log(log, line, options.bytes)
            ours, output = best_of(options.rounds, [*explain, str(log)])
            assert json.loads(output)["cause"] == "input-on-device", output
            grep, _ = best_of(options.rounds, [*GREP, str(log)])
            wc, _ = best_of(options.rounds, ["wc", "-l", str(log)])
            peak = peak_mib(explain, log)
            print(f"{name:16} {ours:6.2f}s {peak:6.1f} MiB {grep:6.2f}s {wc:6.2f}s", flush=True)


if __name__ == "__main__":
    main()
