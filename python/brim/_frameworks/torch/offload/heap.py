"""PyTorch's segments on one card: where their holes are, and growing them ahead of a step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from brim._frameworks.torch.offload.history import Recorder
from brim._frameworks.torch.offload.link import ALIGNMENT, Link, Storage, Tensor, address_of
from brim._frameworks.torch.offload.plan import Vacancy

Segment = dict[str, Any]

_PAGE = 20 << 20  # of an expandable segment


class Heap:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.recorder = Recorder(link)

    def _segments(self) -> tuple[list[Segment], int]:
        """Those for large blocks on the link's stream, and the bytes of all others."""
        link, own, others = self._link, [], 0
        for segment in torch.cuda.memory_snapshot(include_traces=False):
            if segment["device"] != link.device.index:
                continue
            kind = segment["segment_type"], segment["stream"], tuple(segment["segment_pool_id"])
            if kind == ("large", link.stream, (0, 0)):
                own.append(segment)
            else:
                others += segment["total_size"]
        return own, others

    def _size(self) -> int:
        return sum(segment["total_size"] for segment in self._segments()[0])

    def bytes_aside(self) -> int:
        """What small tensors, other streams and private pools hold, with their caches."""
        return self._segments()[1]

    def old_gaps(self) -> int:
        """The free bytes in segments from before they were expandable."""
        old = (each for each in self._segments()[0] if not each["is_expandable"])
        gaps = sum(each["total_size"] - each["active_size"] for each in old)
        return gaps if self._link.is_expandable else 0

    def finder_of_strays(self, budget: int) -> Callable[[Tensor], bool]:
        """After a flush: tells the tensors that keep a half-empty segment, or split the room."""
        sparse = [
            range(segment["address"], segment["address"] + size)
            for segment in self._segments()[0]
            if segment["active_size"] < (size := segment["total_size"]) * 7 // 8
            or (segment["is_expandable"] and size < budget // 8)
        ]
        return lambda tensor: any(address_of(tensor.untyped_storage()) in each for each in sparse)

    def spare_end(self, size: int) -> Storage | None:
        """Takes the main segment's free end, as far as all segments fit in `size`.

        A flush then spares those pages, which are slow to map again.
        """
        segments = self._segments()[0]
        main = _main_of(segments)
        if main is None or (end := main["blocks"][-1])["state"] != "inactive":
            return None
        excess = max(sum(each["total_size"] for each in segments) - size, 0)
        wanted = end["size"] - -(-excess // _PAGE) * _PAGE
        spared = self._link.new_storage(wanted) if wanted >= _PAGE else None
        is_the_end = spared is not None and address_of(spared) == end["address"]
        return spared if is_the_end and not self._link.is_on_host(spared) else None

    def grow_to(self, size: int) -> Vacancy | None:
        """Maps the room now, so that no step has to, and its holes are known.

        None unless the segments are expandable: no other kind could be given back in part.
        """
        link = self._link
        pages: list[Storage | None] = []
        if not link.is_expandable:
            return None
        goal = link.usage().reserved + size - self._size()
        while link.usage().reserved + _PAGE <= goal and (not pages or pages[-1] is not None):
            pages.append(link.new_storage(_PAGE))
        pages.clear()
        return _vacancy(self._segments()[0], max(self._size() - size, 0))


def _main_of(segments: list[Segment]) -> Segment | None:
    expandable = (each for each in segments if each["is_expandable"])
    return max(expandable, key=lambda each: each["total_size"], default=None)


def _vacancy(segments: list[Segment], excess: int) -> Vacancy | None:
    """Lays the segments out with gaps between them. The main one comes last."""
    if (main := _main_of(segments)) is None:
        return None
    holes, blocks, end = [], [], 0
    for segment in sorted(
        segments, key=lambda each: (each is main, each["is_expandable"], each["address"])
    ):
        end += ALIGNMENT
        for block in segment["blocks"]:
            if block["state"] != "active_allocated":
                holes.append((end, block["size"]))
            else:
                blocks.append((end, block["size"]))
            end += block["size"]
    if not holes or sum(holes[-1]) != end:
        holes.append((end, 0))
    return Vacancy(holes, blocks, end - excess)
