"""The user's own code on the call stack: where warnings point, and where a formula finds its variables."""

import contextlib
import inspect
import os
import sys
import warnings
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from types import FrameType
from typing import Any

_OURS = (str(Path(__file__).parents[1]) + os.sep, contextlib.__file__)


def _users_frame() -> tuple[FrameType, int]:
    """The innermost frame outside this package, and how many frames above our caller it is."""
    frame, level = sys._getframe(1), 0
    while frame.f_back and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the call is."""
    warnings.warn(message, stacklevel=_users_frame()[1] + 1)


def callers_scope() -> Mapping[str, Any]:
    """The caller's variables, and those of the running functions that it is written inside."""
    frames = [_users_frame()[0]]
    outer = frames[0].f_back
    while outer is not None and frames[-1].f_code.co_flags & inspect.CO_NESTED:
        if any(constant is frames[-1].f_code for constant in outer.f_code.co_consts):
            frames.append(outer)
        outer = outer.f_back
    return ChainMap(*(frame.f_locals for frame in frames), frames[-1].f_globals)
