"""What lies in XLA's one block of temporaries, from the text of a compiled computation.

The GPU plug-in does not give out its buffer assignment. But the text is in the order of execution,
so each buffer's life follows from its last use. What a loop's body makes is not looked at.
"""

from __future__ import annotations

import collections
import itertools
import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from brim._frameworks.accounts import account
from brim._frameworks.accounts.account import Role

_INSTRUCTION = re.compile(r"^ +(?:ROOT )?(%\S+) = (.+?) ([a-z][\w-]*)\(([^\n]*)", re.MULTILINE)
_SHAPE = re.compile(r"\b[a-z]+(\d*)\w*\[([\d,]*)\]")
_PASSES_ON = ("tuple", "bitcast", "while", "opt-barrier", "add-dependency")
_MOST_PARTS = 16


class Part(NamedTuple):
    role: Role
    holder: str
    line: str | None
    size: int


@dataclass(eq=False)
class _Buffer:
    elements: int
    size: int
    attributes: str
    first: int
    last: int
    leaves_backward_pass: bool = False


def _attribute(name: str, text: str) -> str:
    found = re.search(rf'\b{name}=(?:"((?:[^"\\]|\\.)*)"|(\d+))', text)
    return (found[1] or found[2] or "") if found else ""


def _temporaries(entry: str) -> list[_Buffer]:
    """Arguments and results have blocks of their own. A tuple's value is a list of its leaves."""
    values: dict[str, list[_Buffer]] = {}
    made: list[_Buffer] = []
    value: list[_Buffer] = []
    for moment, (name, shape, operator, rest) in enumerate(_INSTRUCTION.findall(entry)):
        names = re.findall(r"%[\w.-]+", rest.partition(")")[0])
        operands = [buffer for each in names for buffer in values.get(each, ())]
        is_alias = operator in _PASSES_ON or operator.endswith("-done")
        if operator == "get-tuple-element":
            index = int(_attribute("index", rest))
            value = operands[index : index + 1]
        elif is_alias:
            value = operands
        else:
            value = []
            for bits, dimensions in _SHAPE.findall(shape):
                elements = math.prod(int(each) for each in dimensions.split(",") if each)
                value.append(
                    _Buffer(elements, elements * int(bits or 8) // 8, rest, moment, moment)
                )
            made += value if operator not in ("parameter", "constant") else []
            for buffer in operands:
                buffer.leaves_backward_pass |= "jvp(" not in rest
        for buffer in value if operator == "get-tuple-element" else operands:
            buffer.last = moment
        values[name] = value
    results = set(value)
    return [buffer for buffer in made if buffer not in results]


def _live_at_busiest(buffers: list[_Buffer]) -> list[_Buffer]:
    """An operator may write over an operand, so that is not counted at its last use."""
    changes = [0] * (max((buffer.last for buffer in buffers), default=0) + 1)
    for buffer in buffers:
        changes[buffer.first] += buffer.size
        changes[buffer.last] -= buffer.size
    levels = list(itertools.accumulate(changes))
    busiest = levels.index(max(levels))
    return [buffer for buffer in buffers if buffer.first <= busiest < buffer.last]


class _Lines:
    """The tables of files, places and frames at the head of the text. Older versions have none."""

    def __init__(self, head: str) -> None:
        self._libraries = account.libraries()
        files = head.partition("\nFunctionNames")[0]
        self._files = dict(re.findall(r'^(\d+) "(.*)"$', files, re.MULTILINE))
        places = re.findall(r"^(\d+) \{file_name_id=(\d+) \S+ line=(\d+)", head, re.MULTILINE)
        self._places = {number: (self._files.get(file, ""), line) for number, file, line in places}
        frames = re.findall(r"^(\d+) \{file_location_id=(\d+) \w+=(\d+)", head, re.MULTILINE)
        # The first frame has no parent, which some versions print as 1.
        excess = int(frames[0][2]) if frames else 0
        self._frames = {int(it): (place, int(parent) - excess) for it, place, parent in frames}

    def innermost_of_user(self, attributes: str) -> str | None:
        stack = [(_attribute("source_file", attributes), _attribute("source_line", attributes))]
        frame = int(_attribute("stack_frame_id", attributes) or 0)
        while frame in self._frames and len(stack) <= len(self._frames):
            place, frame = self._frames[frame]
            stack.append(self._places[place])
        for path, line in stack:
            if path and not any(part in path for part in self._libraries):
                return f"{path.removeprefix(os.path.join(os.getcwd(), ''))}:{line}"
        return None


def largest_parts(text: str, weight_elements: Collection[int]) -> list[Part]:
    """The buffers that are live when most are, with those of like layers together. A gradient is
    as large as a weight, and is made by the backward pass for something outside it. Gradients come
    first, in case the parts add up to more than the block."""
    head, _, entry = text.partition("\nENTRY ")
    if "is_scheduled=true" not in head.partition("\n")[0]:
        return []
    lines = _Lines(head)
    sizes: collections.Counter[tuple[Role, str, str | None]] = collections.Counter()
    for buffer in _live_at_busiest(_temporaries(entry.partition("\n}")[0])):
        name = _attribute("op_name", buffer.attributes)
        is_gradient = (
            "transpose(jvp(" in name
            and buffer.leaves_backward_pass
            and buffer.elements in weight_elements
        )
        if name:
            role = Role.GRADIENTS if is_gradient else Role.ACTIVATIONS
            holder = re.sub(r"(?<=_)\d+", "*", re.sub(r"\bjit\((\w*)\)", r"\1", name))
            sizes[role, holder, lines.innermost_of_user(buffer.attributes)] += buffer.size
    parts = [Part(*key, size) for key, size in sizes.most_common()]
    gradients = sum(part.size for part in parts[_MOST_PARTS:] if part.role == Role.GRADIENTS)
    named = [*parts[:_MOST_PARTS], Part(Role.GRADIENTS, "smaller gradients", None, gradients)]
    return sorted(named, key=lambda part: part.role != Role.GRADIENTS)
