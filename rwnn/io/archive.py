"""Writes and reads the model file."""

import json
import math
import os
import shutil
import uuid
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._utils import Array, checks
from .._utils.memory import require_memory
from ..formula.syntax import Mistake
from ..model.base import Model, trained, with_evidence
from ..model.objects import ERWNN, RWNN
from ..trained import Evidence
from . import consistency
from .migrations import migrate
from .r_stream import is_from_r
from .records import Decoder, Encoder
from .schema import CALIBRATION, VERSION

_DESCRIPTION, _NUMBERS = "model.json", "arrays.npy"
_PARSED_JSON_BYTES = 40  # A byte of text takes at most this much once it is parsed.
_DAMAGE = (
    ValueError,
    KeyError,
    IndexError,
    TypeError,
    AttributeError,
    EOFError,
    OverflowError,
    AssertionError,
)
_DAMAGE_IN_ZIP = (zipfile.BadZipFile, zlib.error, RuntimeError, OSError)


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise checks.refusal("path", path, "a string or a Path")
    return Path(path).expanduser()


def _bare(member: RWNN) -> RWNN:
    return replace(member, data=None, bootstrap=None, parent=None)


def _without_rows(model: Model) -> Model:
    if isinstance(model, ERWNN):
        return replace(model, data=None, models=tuple(map(_bare, model.models)))
    assert isinstance(model, RWNN)
    return _bare(model)


def _write(file: IO[bytes], description: dict[str, Any], arrays: list[Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description, allow_nan=False))
        with archive.open(zipfile.ZipInfo(_NUMBERS), "w", force_zip64=True) as numbers:
            header = {"descr": "<f8", "fortran_order": False, "shape": (sum(array.size for array in arrays),)}
            np.lib.format.write_array_header_1_0(numbers, header)
            for array in arrays:
                numbers.write(np.asarray(array, "<f8").ravel("F").view(np.uint8).data)
    file.flush()
    os.fsync(file.fileno())


def save(model: Model, path: str | os.PathLike[str], include_data: bool) -> None:
    target = _path(path).resolve()
    if checks.flag("include_data", include_data):
        trained(model).stored("save(include_data=True)")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(target)!r}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save to {str(target)!r}: it is a folder.")
    encoder = Encoder()
    description = {
        "format": "rwnn",
        "version": VERSION,
        "model": encoder.encode(model if include_data else _without_rows(model)),
        "calibration": encoder.encode((own := trained(model)).known_calibration() and own.calibration()),
        "records": encoder.records,
        "arrays": [{"shape": array.shape, "integer": array.dtype.kind in "iu"} for array in encoder.arrays],
    }
    unfinished = target.with_name(f".{uuid.uuid4().hex}.rwnn-part")
    try:
        with unfinished.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, unfinished)
            _write(file, description, encoder.arrays)
        os.replace(unfinished, target)
    finally:
        unfinished.unlink(missing_ok=True)


def _read_arrays(archive: zipfile.ZipFile, entries: list[dict[str, Any]]) -> list[Array]:
    shapes = [tuple(checks.whole("An array's size", size, 0) for size in entry["shape"]) for entry in entries]
    total = sum(map(math.prod, shapes))
    with archive.open(_NUMBERS) as numbers:
        np.lib.format.read_magic(numbers)
        header = np.lib.format.read_array_header_1_0(numbers)
        if (
            header != ((total,), False, np.dtype("<f8"))
            or archive.getinfo(_NUMBERS).file_size != numbers.tell() + 8 * total
        ):
            raise ValueError(f"{_NUMBERS} does not hold the {total:,} numbers that {_DESCRIPTION} lists")
        return [
            np.frombuffer(numbers.read(8 * math.prod(shape)), "<f8")
            .astype(np.int64 if entry["integer"] else np.float64)
            .reshape(shape, order="F")
            for shape, entry in zip(shapes, entries)
        ]


def _read(archive: zipfile.ZipFile) -> RWNN | ERWNN:
    if _DESCRIPTION not in archive.namelist():
        raise ValueError("it is not an rwnn model file")
    unpacked = sum(
        (_PARSED_JSON_BYTES if e.filename == _DESCRIPTION else 2) * e.file_size for e in archive.infolist()
    )
    require_memory("unpacking it", unpacked / 8)
    description = json.loads(archive.read(_DESCRIPTION))
    if not isinstance(description, dict) or description.get("format") != "rwnn":
        raise ValueError("it is not an rwnn model file")
    migrate(description)
    decoder = Decoder(_read_arrays(archive, description["arrays"]), description["records"])
    model = decoder.decode(description["model"], "RWNN|ERWNN", "model")
    calibration = decoder.decode(description["calibration"], CALIBRATION, "calibration")
    consistency.check(model, calibration)
    return with_evidence(model, Evidence(calibration))


def load(path: str | os.PathLike[str]) -> RWNN | ERWNN:
    """Read a model that ``model.save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    RWNN or ERWNN

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind, from a newer rwnn, or too large to unpack.

    Examples
    --------
    >>> rw.rwnn("y ~ .", rw.example_data, 10).save(folder / "model.rwnn")
    >>> rw.load(folder / "model.rwnn").n_hidden
    (10,)
    """
    with _path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive, np.errstate(all="ignore"):
                return _read(archive)
        except (*_DAMAGE, *_DAMAGE_IN_ZIP, Mistake) as error:
            if is_from_r(file):
                reason = "it is not an rwnn model file. If R's saveRDS wrote it, use rwnn.read_rds"
            elif isinstance(error, _DAMAGE_IN_ZIP):
                reason = f"it is truncated, damaged or not an rwnn model file ({error})"
            else:
                reason = (
                    str(error) if type(error) is ValueError else f"its contents are inconsistent ({error!r})"
                )
            raise ValueError(f"Cannot load {os.fspath(path)!r}: {reason.rstrip('.')}.") from None
