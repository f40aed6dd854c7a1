"""Refusals by libraries that do not exist, which only the shape of a message can explain."""

import itertools
import random

import pytest

from explain.explaining import GIB, MIB, answer, log, words

PHRASES = [
    "failed to allocate {}",
    "Unable to allocate a buffer of {}",
    "could not allocate {}",
    "Cannot allocate {}",
    "allocation of {} failed",
    "out of memory while reserving {}",
    "Out of device memory: requested {}",
    "insufficient memory, need {}",
    "not enough free memory for {}",
    "a request for {} could not be allocated",
    "Failed to cuMemAlloc {}",
    "ERROR_OUT_OF_DEVICE_MEMORY (size={})",
]
SIZES = ["1.5 GiB", "1.50GB", "1536 MiB", "1536mb", "1610612736 bytes", "1,610,612,736 B"]


def test_each_phrase_and_spelling_gives_the_request():
    for phrase, size in itertools.product(PHRASES, SIZES):
        text = f"12:00:01 frob[7]: GPU 1: {phrase.format(size)}\n"
        found = answer(text)
        assert (found["cause"], found["requested_bytes"]) == ("undetermined", 1536 * MIB), text
        assert found["verdict"].startswith("The GPU ran out of memory"), text


@pytest.mark.parametrize(
    "figures",
    [
        ": requested 2 GiB, free 1 GiB, total 8 GiB",
        " (2 GiB requested, 1 GiB free of 8 GiB total)",
        ". Total: 8 GiB Free: 1 GiB Requested: 2 GiB",
        "\n  free memory: 1073741824\n  total memory: 8589934592\n  requested memory: 2147483648",
        ", need 2 GiB, available: 1 GiB/8 GiB",
        ": requested 2 GiB, and what is available is only\n      1 GiB of 8 GiB total",
        f"{', so sorry' * 4}: free 1 GiB, total 8 GiB, requested 2147483648\n1.06.520 I frob: bye",
    ],
)
def test_sizes_are_told_apart_by_their_words(figures):
    found = answer(f"frob: cuda: out of memory{figures}\n")
    sizes = [found[f"{name}_bytes"] for name in ("requested", "card_free", "card")]
    assert (found["cause"], sizes) == ("exhausted", [2 * GIB, GIB, 8 * GIB])


@pytest.mark.parametrize(
    ("text", "cause", "request_bytes"),
    [
        (
            "frob: failed to allocate 9 GiB on the GPU (capacity 8 GiB)",
            "request-too-large",
            9 * GIB,
        ),
        ("frob: could not allocate 1 GiB of host memory", "host-memory", GIB),
        ("frob: cudaHostAlloc failed for 1 GiB", "host-memory", GIB),
        ("frob: GPU out of memory at 1 GiB, retrying in tiles", "not-a-failure", GIB),
        (
            "GPU out of memory at 1 GiB, retrying in tiles\nGPU out of memory at 2 GiB",
            "undetermined",
            2 * GIB,
        ),
        (
            "GPU out of memory at 1 GiB, skipping\nValueError: no plan is left",
            "undetermined",
            GIB,
        ),
        ("frob: out of memory on device 3 loading net-405B at 2031-01-02", "undetermined", None),
        ("frob: out of memory: requested 8192 tokens", "undetermined", None),
        ("FrobError: the memory arena gave up", "undetermined", None),
        ("    except frob.OutOfMemory:\nKeyError: 'x'", "not-memory", None),
        ("frob: GPU arena needs 3 GiB but only 1 GiB is available", "exhausted", 3 * GIB),
        (
            "frob: buffer size 8192 is greater than the maximum size (4096)",
            "request-too-large",
            8192,
        ),
        ("frob: reserving 3 GiB of VRAM was aborted", "undetermined", 3 * GIB),
        (
            "out of resource: shared memory, Required: 98304, Hardware limit: 65536",
            "request-too-large",
            98304,
        ),
    ],
)
def test_what_a_message_means(text, cause, request_bytes):
    found = answer(text)
    assert (found["cause"], found["requested_bytes"]) == (cause, request_bytes)


@pytest.mark.parametrize(
    "text",
    [
        "frob: failed to allocate a port for worker 4096",
        "A larger batch may run out of memory.",
        "ran out of patience with the slow shared memory",
        "frob: the download needs 3 GiB of disk, but only 1 GiB is available",
    ],
)
def test_these_are_not_taken_for_refusals(text):
    assert "finds no failed allocation" in answer(text)["verdict"]


def test_memory_is_never_ruled_out_for_want_of_a_known_message():
    """No rule can know these words, alone or with what usually follows a failure."""
    rng = random.Random(3)
    sequels = ["", "Segmentation fault", "RuntimeError: engine died", "Process exited with 1"]
    sequels += ["AttributeError: 'NoneType' object has no attribute 'shape'"]
    for sequel in sequels:
        made_up = " ".join("".join(rng.choices("bcdfghjkpqvwxz", k=6)) for _ in range(8))
        for text in (
            made_up,
            f"FrobError: {made_up}",
            "Grafikspeicher reicht nicht",
            "\u663e\u5b58 2",
        ):
            assert answer(f"{text}\n{sequel}\n")["cause"] == "undetermined", (text, sequel)


def test_a_plain_error_or_a_warning_does_not_hide_another_failure():
    plain = "Traceback (most recent call last):\nKeyError: 'x'\n"
    warning = log("tf-warned")
    assert [answer(text)["cause"] for text in (plain, warning)] == ["not-memory", "not-a-failure"]
    for other in "frob: fatal: the memory arena gave up\n", "FrobError: no luck\n":
        for text in other + plain, plain + other, warning + other:
            assert answer(text)["cause"] == "undetermined", text[-200:]
    assert answer(warning + "frob: launch failed\n")["cause"] == "undetermined"


def test_a_suspected_refusal_is_quoted_and_gets_its_programs_advice():
    text = "[TM][ERROR] memory arena 3 gave up"
    assert "It says: memory arena 3 gave up" in words(text).replace("[TM][ERROR] ", "")
    assert "--cache-max-entry-count" in answer(text)["fixes"][0]["code"]


def test_a_refusal_that_names_no_place_does_not_blame_the_gpu():
    assert "on the GPU or the host" in answer("frob: could not allocate 1 GiB")["verdict"]


def test_a_later_line_may_give_the_size_to_the_byte():
    text = "gpu: 953.67 MiB: allocation failed\ngpu: failed to allocate buffer of size 1000000000"
    assert answer(text)["requested_bytes"] == 10**9


def test_a_wrapped_message_keeps_its_words():
    text = "frob: the GPU could not allocate 2 GiB, and the memory that is avail\nable is 1 GiB"
    assert answer(text)["available_bytes"] == GIB


def test_the_end_of_a_long_burst_decides_whether_it_failed():
    skipped = "GPU out of memory at 1 GiB, skipping this plan\n" * 100
    assert answer(skipped)["cause"] == "not-a-failure"
    assert answer(skipped + "GPU out of memory at 2 GiB")["requested_bytes"] == 2 * GIB
