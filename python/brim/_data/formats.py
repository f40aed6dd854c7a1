"""Tells what a path holds, by its contents. For what a feed cannot read, it says what can."""

from __future__ import annotations

import glob
import itertools
import os

NPY, NPZ, HDF5, PARQUET, ARROW, ZARR = ".npy", ".npz", "HDF5", "Parquet", "Arrow", "zarr"

_SIGNATURES = {
    b"\x93NUMPY": NPY,
    b"PK": NPZ,
    b"PAR1": PARQUET,
    b"ARROW1": ARROW,
    b"\xff\xff\xff\xff": ARROW,  # the form for streams, in which Hugging Face keeps its data
}
_IMAGES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_SHARDS = (".parquet", ".arrow", ".npy", ".npz", ".h5", ".hdf5")


def of_path(path: str) -> str:
    if os.path.isdir(path):
        if {"zarr.json", ".zarray", ".zgroup"}.isdisjoint(os.listdir(path)):
            raise ValueError(f"{path} is a folder: {_advice_on_folder(path)}")
        return ZARR
    with open(path, "rb") as file:
        start = file.read(8)
        kind = next((kind for sign, kind in _SIGNATURES.items() if start.startswith(sign)), None)
        # Raw numbers and text can begin as the shorter signatures do.
        if kind and (kind not in (NPZ, ARROW) or not _advice_on_file(path)):
            return kind
        if _is_hdf5(file.fileno()):
            return HDF5
    advice = (
        _advice_on_file(path) or "give a table as a pandas frame, and records to brim.TFRecords"
    )
    raise ValueError(f"{path} is not an .npy, .npz, HDF5, Parquet or Arrow file: {advice}")


def _is_hdf5(descriptor: int) -> bool:
    """The signature may follow a block of the writer's own, as it does in MATLAB's files."""
    offsets = (0, *(512 << doublings for doublings in range(32)))
    return any(os.pread(descriptor, 8, offset) == b"\x89HDF\r\n\x1a\n" for offset in offsets)


def _advice_on_file(path: str) -> str | None:
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    if suffix in (".bin", ".raw"):
        line = f'np.memmap({path!r}, dtype="uint16", mode="r")'
        return f"raw numbers do not say their type, so give {line} with the one that they have"
    if suffix in (".csv", ".tsv"):
        separator = ', sep="\\t"' * (suffix == ".tsv")
        return f"give dict(pandas.read_csv({path!r}{separator}))"
    return _advice_on_images(os.path.dirname(os.path.dirname(path))) if suffix in _IMAGES else None


def _advice_on_images(folder: str) -> str:
    return (
        f"for images in a folder for each class, give "
        f"torchvision.datasets.ImageFolder({folder or '.'!r}, transform), with a transform that "
        "makes them all one size"
    )


def _advice_on_folder(path: str) -> str:
    if not {"dataset_info.json", "dataset_dict.json"}.isdisjoint(os.listdir(path)):
        return f"give datasets.load_from_disk({path!r})"
    for folder, _, names in itertools.islice(os.walk(path), 100):
        suffixes = {os.path.splitext(name)[1] for name in names}
        if not _IMAGES.isdisjoint(map(str.lower, suffixes)):
            return _advice_on_images(path)
        for suffix in filter(suffixes.__contains__, _SHARDS):
            inner = () if folder == path else ("**",)
            advice = f"give the pattern {os.path.join(glob.escape(path), *inner, '*' + suffix)!r}"
            if suffix == ".parquet" and "=" in os.path.relpath(folder, path):
                line = f"pyarrow.parquet.read_table({path!r})"
                advice += f", or for the columns in its folders' names {line}"
            return advice
    return "give a file, or a pattern for the shards in it"
