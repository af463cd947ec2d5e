"""Parses the stream that R's ``saveRDS`` writes, with `rdata`, and refuses sizes that cannot be honest.

`rdata.parser.parse_data` unpacks a whole file before it looks at it, and believes every declared length.
So its parsers are given a stream here, and each length is checked before anything is read or allocated.
"""

import bz2
import gzip
import io
import lzma
import os
import sys
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from .._utils.memory import require_memory

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\x00": lzma.open}
_BINARY, _TEXT, _WORKSPACE = (b"X\n",), (b"A\n", b"A\r"), (b"RD",)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, AssertionError, EOFError, OverflowError)
_DAMAGE_IN_STREAM = (OSError, zlib.error, lzma.LZMAError, RuntimeError, UnboundLocalError, MemoryError)
_LIST_WITH_ATTRIBUTES = 19 | 1 << 9  # R's type code, and its flag for attributes.
_OBJECT_BYTES, _COPIES = 400, 3
_MOST_CHECKED = 1 << 30
_LONGEST_STRING = 1 << 20
# R nests a formula one level deeper for each term, and the parser takes four frames for a level.
_DEEPEST_STACK = 200_000
_stack_lock = threading.Lock()

NOT_A_MODEL = "it holds an R object that is not an RWNN or an ERWNN"


class _Refusal(Exception):
    """A reason to stop reading that is already worded for the user."""


def is_from_r(file: IO[bytes]) -> bool:
    """Whether a file starts as those of ``saveRDS`` do. The compressed ones are judged by their wrapping."""
    file.seek(0)
    return file.read(6).startswith((*_COMPRESSIONS, *_BINARY, *_TEXT))


class _Limits:
    """A mixin for rdata's parsers that counts what a file declares, before it is read."""

    def allow(self, file_bytes: int) -> None:
        # A model's weights are random, so its file shrinks far less than these ratios allow.
        self.most_objects, self.most_bytes = 100_000 + 20 * file_bytes, 2**28 + 2000 * file_bytes
        self.objects = self.bytes = 0
        self.is_first = True

    def _require_room(self, objects: int = 0, size: int = 0) -> None:
        if min(objects, size) < 0:
            raise _Refusal("it is damaged, or too large to unpack: a vector has no ordinary length")
        self.bytes += size
        if self.objects + objects > self.most_objects or self.bytes > self.most_bytes:
            raise _Refusal("it is damaged, or too large to unpack: it declares far more than its size holds")
        if objects > 1000 or size > 1000:
            needed = _OBJECT_BYTES * (self.objects + objects) + _COPIES * self.bytes
            try:
                require_memory("it is too large to unpack, and", needed / 8)
            except ValueError as error:
                raise _Refusal(str(error)) from None

    def parse_int(self: Any) -> int:
        value: int = super().parse_int()  # type: ignore[misc]
        if self.objects == 1 and self.is_first:
            # The first word says what the file holds, so a large object of another kind is never read.
            self.is_first = False
            if value & (0xFF | 1 << 9) != _LIST_WITH_ATTRIBUTES:
                raise _Refusal(NOT_A_MODEL)
        return value

    def parse_R_object(self, references: Any = None, repeats: Any = None, info_int: Any = None) -> Any:
        self.objects += 1
        self._require_room()
        return super().parse_R_object(references, repeats, info_int)  # type: ignore[misc]

    def parse_string(self, length: int) -> bytes:
        self._require_room(size=length)
        return super().parse_string(length)  # type: ignore[misc]

    def _parse_array(self: Any, dtype: Any) -> Any:
        length = self.parse_int()
        self._require_room(size=length * dtype().itemsize)
        return self._parse_array_values(dtype, length)

    def _parse_vector_value(self: Any, references: Any, repeats: Any = None) -> list[Any]:
        length = self.parse_int()
        self._require_room(objects=length)
        return [self.parse_R_object(references, repeats) for _ in range(length)]

    def _parse_bytecode(self: Any, references: Any, repeats: Any = None) -> Any:
        if repeats is None:
            length = self.parse_int()
            self._require_room(size=8 * length)
            repeats = [None] * length
        return super()._parse_bytecode(references, repeats)  # type: ignore[misc]

    def _readline(self: Any) -> str:
        line: str = self.file.readline(_LONGEST_STRING)
        if not line.endswith("\n"):
            raise EOFError("a line has no end")
        return line[:-1]


def _parser_classes() -> tuple[type, type]:
    try:
        from rdata.parser._ascii import ParserASCII
        from rdata.parser._xdr import ParserXDR
    except ImportError as error:
        raise ImportError("read_rds needs the rdata package: pip install 'rwnn[r]'") from error
    return ParserXDR, ParserASCII


@contextmanager
def _deep_stack() -> Iterator[None]:
    """Allow deep recursion. Calls between Python functions take none of the C stack, so that is safe."""
    with _stack_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _DEEPEST_STACK))
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    start = file.read(6)
    file.seek(0)
    return next((unpack(file) for magic, unpack in _COMPRESSIONS.items() if start.startswith(magic)), file)


def _is_intact(file: IO[bytes]) -> bool:
    """Whether a file is compressed, and its checksum is right."""
    with suppress(*_DAMAGE, *_DAMAGE_IN_STREAM):
        stream = _unpacked(file)
        return stream is not file and stream.seek(_MOST_CHECKED) < _MOST_CHECKED
    return False


def _parse(file: IO[bytes], binary: type, text: type) -> Any:
    start = file.read(6)
    if start.startswith(b"PK"):
        raise _Refusal("it is a zip archive, and no file of R's. If model.save wrote it, use rwnn.load")
    stream = _unpacked(file)
    kind = stream.read(2)
    if kind in _WORKSPACE:
        raise _Refusal("it is a workspace from R's save(). Load it in R, and write the model with saveRDS()")
    if kind not in _BINARY + _TEXT:
        raise _Refusal("it is not a file that R's saveRDS wrote")
    if kind == b"A\r":
        stream.read(1)
    # R's compact vectors stay compact, so row names and sequences cost nothing unless they are used.
    parser = type("Parser", (_Limits, binary if kind in _BINARY else text), {})(
        memoryview(b""), expand_altrep=False, altrep_constructor_dict={}
    )
    parser.allow(os.fstat(file.fileno()).st_size)
    parser.file = stream if kind in _BINARY else io.TextIOWrapper(stream, "ascii")
    with parser.file, _deep_stack(), warnings.catch_warnings(action="ignore"):
        parsed = parser.parse_all()
        if parser.file.read(1):  # Reading to the end also checks the compression's checksum.
            raise _Refusal("it is damaged: more follows the end of its object")
    return parsed


def parse(file: IO[bytes]) -> Any:
    """Return rdata's tree of the list that a file holds. Any fault of the file is a ValueError."""
    classes = _parser_classes()
    try:
        return _parse(file, *classes)
    except _Refusal as refusal:
        raise ValueError(str(refusal)) from None
    except (*_DAMAGE, *_DAMAGE_IN_STREAM) as error:
        cause = "it" if not file.closed and _is_intact(file) else "it is truncated or damaged, or"
        raise ValueError(
            f"{cause} holds a kind of R object that cannot be read here ({error!r:.200}). If something "
            "such as a glm was added to the model, remove that in R and save the model again"
        ) from None
