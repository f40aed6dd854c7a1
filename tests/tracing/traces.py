"""Writes traces from the description in docs/trace-format.md, and asks brim about them."""

import json
import subprocess
from pathlib import Path

import brim.__main__

HERE = Path(__file__).parent
STORED = HERE / "format-1.trace"
STORED_2 = HERE / "format-2.trace"
STORED_NAMES = HERE / "format-2-names.trace"
HEAD = b"\x89brim\r\n\x02"
DIRECT, HANDLE, TENSOR = 2**64 - 1, 2**64 - 2, 2**64 - 3
_KINDS = """allocate free grow give_back refuse budget reset device stream begin end process exit
split move discard capacity name label relabel claim step update figure cache held part""".split()  # noqa: SIM905


def label(role, holder=0, line=0):
    return line << 28 | holder << 4 | role


class Trace:
    """Every number takes its full eight bytes, as the format allows."""

    def __init__(self, command=b"job"):
        self.bytes, self._address = bytearray(HEAD), 0
        self.add("process", size=7, text=command)

    def add(self, kind, address=0, size=0, overflow=False, text=None, delay=1000):
        high, low = divmod(_KINDS.index(kind) + 1, 16)
        tag = high << 7 | low | overflow << 4 | (text is not None) << 6
        step, self._address = address - self._address, address
        self.bytes += bytes([tag, 0xFF])
        for number in delay, 2 * step if step >= 0 else -2 * step - 1, size:
            self.bytes += number.to_bytes(8, "little")
        if text is not None:
            self.bytes += bytes([len(text)]) + text
        return self

    def save(self, path):
        path.write_bytes(self.add("exit").bytes)
        return path


def _every_kind():
    trace = Trace().add("budget", 1 << 30, 1 << 29).add("begin", text=b"fit")
    for epoch in range(1, 5):
        trace.add("begin", size=epoch, text=b"epoch").add("grow", epoch << 22, 1 << 22)
        trace.add("allocate", epoch << 22, 1 << 21, overflow=epoch == 3).add("end", text=b"epoch")
    trace.add("end", text=b"fit").add("free", 1 << 22).add("give_back", 1 << 22, 1 << 22)
    trace.add("refuse", size=1 << 31).add("reset", 0, 1 << 24).add("device", size=1)
    trace.add("capacity", 1 << 26, 1 << 29).add("stream", size=DIRECT).add("split", size=1 << 22)
    trace.add("allocate", 1 << 32, 1 << 27).add("move", 1 << 32, 1 << 23)
    trace.add("discard", 1 << 32, 1 << 22, overflow=True).add("stream", size=HANDLE)
    trace.add("allocate", 5, 1 << 21).add("cache").add("name", size=1, text=b"a.py:1")
    trace.add("label", size=label(4, 1, 1)).add("figure", 0, 1 << 20).add("stream", size=DIRECT)
    trace.add("allocate", 1 << 34, 20 << 20).add("stream", size=TENSOR)
    for step in range(7):
        address = (1 << 34) + (step << 21)
        trace.add("allocate", address, 1 << 21).add("relabel", address, 2).add("update", size=1)
    return (
        trace.add("free", 1 << 34)
        .add("figure", 8, 1 << 21)
        .add("part", 1 << 21, label(2))
        .add("held", 3, 1 << 20)
        .add("claim", size=label(4, 1))
        .add("exit")
        .bytes
    )


_TEXT = "# two blocks\r\na 0 1000\na 1 90000000\nf 0\na 0 500\nf 1\n"
FUZZ_SEEDS = [
    _every_kind(),
    STORED.read_bytes()[:1500],
    STORED_2.read_bytes(),
    _TEXT.encode(),
    _TEXT.encode("utf-16"),
]


def command(*words, **more):
    return subprocess.run([brim.__main__.COMMAND, *words], capture_output=True, check=False, **more)


def said(*words, **more):
    """The output of a command that must succeed, on one line."""
    done = command(*words, **more)
    assert (done.returncode, done.stderr) == (0, b"")
    return " ".join(done.stdout.decode().split())


def answer(*words, **more):
    return json.loads(said(*words, "--json", **more))


def only_device(*words, **more):
    (device,) = answer(*words, **more)["devices"]
    return device
