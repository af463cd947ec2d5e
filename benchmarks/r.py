"""The examples of R's manual, and a large fit, beside R if `Rscript` has the RWNN package."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import rwnn as rw

from .measure import dataset, duration, row, seconds, table

DEEP = [20, 15, 10, 5]
ROUNDS = 2
R_PREAMBLE = """
suppressMessages(library(RWNN)); options(warn = -1); set.seed(1)
d <- example_data; deep <- c(20, 15, 10, 5); large <- read.csv(commandArgs(TRUE)[1])
single <- rwnn(y ~ ., d, c(10, 15), 2); bag <- bag_rwnn(y ~ ., d, c(10, 15), 2, 100)
"""
R_TIMER = """
times <- c()
while (length(times) < 2 || sum(times) < 1) {{
  start <- Sys.time(); set.seed(1); {call}
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
cat(min(times), "\\n")
"""


def cases(large):
    """Name, the call in R, and ours."""
    d = rw.example_data
    single, bag = rw.rwnn("y ~ .", d, [10, 15], 2, seed=1), rw.bag_rwnn("y ~ .", d, [10, 15], 2, seed=1)

    def fit(fitter, *arguments, formula="y ~ .", data=d, **named):
        return partial(fitter, formula, data, *arguments, seed=1, progress=False, **named)

    def chain(model):
        return (
            model.reduce_network("relief", p=0.2)
            .reduce_network("ct", rho=0.995)
            .reduce_network("lamp", p=0.2)
        )

    classes = "I(y > median(y)) ~ ."
    r_chain = """single |> reduce_network("relief", p = 0.2) |> reduce_network("ct", rho = 0.995) |>
        reduce_network("lamp", p = 0.2)"""
    return [
        ("rwnn, 50", "rwnn(y ~ ., d, 50, 0.01)", fit(rw.rwnn, 50, 0.01)),
        ("rwnn, 50, classes", f"rwnn({classes}, d, 50, 0.01)", fit(rw.rwnn, 50, 0.01, formula=classes)),
        ("rwnn, deep", "rwnn(y ~ ., d, deep, 0.01)", fit(rw.rwnn, DEEP, 0.01)),
        (
            "rwnn, deep, last layer",
            "rwnn(y ~ ., d, deep, 0.01, control = list(combine_hidden = FALSE))",
            fit(rw.rwnn, DEEP, 0.01, control={"combine_hidden": False}),
        ),
        ("ae_rwnn, l1", 'ae_rwnn(y ~ ., d, deep, c(2, 0.01), "l1")', fit(rw.ae_rwnn, DEEP, [2, 0.01], "l1")),
        ("ae_rwnn, l2", 'ae_rwnn(y ~ ., d, deep, c(2, 0.01), "l2")', fit(rw.ae_rwnn, DEEP, [2, 0.01], "l2")),
        ("bag_rwnn", "bag_rwnn(y ~ ., d, 50, 0.01, 100)", fit(rw.bag_rwnn, 50, 0.01)),
        ("boost_rwnn", "boost_rwnn(y ~ ., d, 10, 0.01, 100, 0.1)", fit(rw.boost_rwnn, 10, 0.01)),
        ("ed_rwnn", "ed_rwnn(y ~ ., d, deep, 0.01)", fit(rw.ed_rwnn, DEEP, 0.01)),
        ("stack_rwnn", "stack_rwnn(y ~ ., d, deep, 0.01, 100)", fit(rw.stack_rwnn, DEEP, 0.01)),
        (
            "stack_rwnn, optimised",
            "stack_rwnn(y ~ ., d, deep, 0.01, 100, TRUE)",
            fit(rw.stack_rwnn, DEEP, 0.01, optimise=True),
        ),
        ("relief, test, lamp", r_chain, partial(chain, single)),
        (
            "relief on a bag",
            'reduce_network(bag, "relief", p = 0.2)',
            partial(bag.reduce_network, "relief", p=0.2),
        ),
        ("predict, bag", "predict(bag, newdata = d)", partial(bag.predict, d)),
        ("rwnn, deep, 100,000 x 20", "rwnn(y ~ ., large, deep, 0.01)", fit(rw.rwnn, DEEP, 0.01, data=large)),
    ]


def r_seconds(calls, large):
    rscript = shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(RWNN)"], capture_output=True).returncode:
        return [None] * len(calls)
    with tempfile.TemporaryDirectory() as folder:
        script, csv = Path(folder, "time.R"), Path(folder, "large.csv")
        script.write_text(R_PREAMBLE + "".join(R_TIMER.format(call=call) for call in calls))
        large.to_csv(csv, index=False)
        printed = subprocess.run([rscript, script, csv], capture_output=True, text=True, check=True).stdout
    return [float(line) for line in printed.split()]


def our_seconds(large, r_compat):
    previous = rw.set_options(r_compat=r_compat)
    times = [seconds(call) for _, _, call in cases(large)]
    rw.set_options(**previous)
    return times


def best(rounds):
    return [None if None in times else min(times) for times in zip(*rounds)]


def main(seed):
    large = dataset(100_000, 20, seed)[2]
    names, r_calls, _ = zip(*cases(large))
    # The sides take turns, since a shared machine can be slow for longer than one call is timed.
    rounds = [
        (r_seconds(r_calls, large), our_seconds(large, True), our_seconds(large, False))
        for _ in range(ROUNDS)
    ]
    table("Beside R", "call", "R", "r_compat", "lead", "default", "lead")
    for name, r, *times in zip(names, *map(best, zip(*rounds))):
        row(
            name,
            duration(r),
            *(cell for time in times for cell in (duration(time), f"{r / time:.1f}x" if r else "-")),
        )
