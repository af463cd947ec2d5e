"""Writes api.md from the docstrings: python docs/build_api.py. A test fails when the page is stale."""

import inspect
import re
from pathlib import Path

import rwnn

PAGE = Path(__file__).with_name("api.md")
METHODS = {
    "RWNN": """predict predict_interval predict_proba importance explain effect fitted residuals coef columns
        outputs summary reduce_network plot save""",
    "RWNNRegressor": "fit partial_fit predict score predict_interval",
    "RWNNClassifier": "fit partial_fit predict predict_proba decision_function",
    "MLPFit": "plot",
}
INTRODUCTION = """# API reference

Written from the docstrings by `docs/build_api.py`. The examples assume `import numpy as np`,
`import rwnn as rw` and a `pathlib.Path` called `folder`. `ERWNN` has the same methods as `RWNN`.
`rw.example_data` is a DataFrame, described in [data/](../data/README.md).
"""


def documented():
    """Every public function, class and method, with its name."""
    for name in sorted(set(rwnn.__all__) - {"example_data"}, key=lambda name: (name.lower(), name)):
        yield name, getattr(rwnn, name)
        for method in METHODS.get(name, "").split():
            yield f"{name}.{method}", getattr(getattr(rwnn, name), method)


def call(name, thing):
    if isinstance(thing, property) or hasattr(thing, "__dataclass_fields__"):
        return ""
    signature = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`\n\n"


def markdown(docstring):
    opening, *rest = re.split(r"\n(\w[\w ]*)\n-{3,}\n", docstring)
    parts = [opening.strip()]
    for heading, body in zip(rest[::2], rest[1::2]):
        if heading == "Examples":
            body = f"```pycon\n{body.strip()}\n```"
        elif heading != "References":
            body = re.sub(
                r"^(\S.*?)(?: : (.*))?$",
                lambda m: f"- `{m[1]}`" + f" ({m[2]})" * bool(m[2]),
                body,
                flags=re.M,
            )
        parts.append(f"**{heading}**\n\n{body.strip()}")
    return "\n\n".join(parts).replace("```", "\0").replace("``", "`").replace("\0", "```")


def page():
    sections = (
        f"\n{'###' if '.' in name else '##'} {name}\n\n{call(name, thing)}{markdown(inspect.getdoc(thing))}\n"
        for name, thing in documented()
    )
    return INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
