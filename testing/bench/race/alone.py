"""Time what no peer does the same way, and print a Markdown table. Trackbeam is timed as a whole process."""
import argparse
import importlib.util
import os
import re
import sys
from pathlib import Path

from race import (
    CACHE,
    HERE,
    SEED,
    Run,
    best,
    generated,
    header,
    peer,
    row,
    run,
    trackbeam,
)

ROOT = HERE.parents[2]
MAIN = ["fleet.csv", "fleet.parquet"]


def timed(binary: str | Path, source: Path, *flags: str, turns: int = 5) -> Run:
    return best([trackbeam(binary, source, *flags) for _ in range(turns)])


def decoding(binary: str) -> None:
    header("input", "reading and decoding", "whole job", "ratio")
    for name in MAIN:
        source = generated(name)
        report = run("go", "test", "-C", ROOT, "./transforms/io/fixio", "-run=^$", "-bench=Decode", "-benchtime=1x", "-count=5", "-input", source).output
        bare, whole = min(float(ns) for ns in re.findall(r"(\d+) ns/op", report)) / 1e9, timed(binary, source).seconds
        row(name, f"{bare:.2f} s", f"{whole:.2f} s", f"{whole / bare:.1f}x")


def cores(binary: str) -> None:
    """On 1, 2, 4 and so on cores, and the peers that are installed on all. The serial share is Amdahl's, of the time on one."""
    every = sorted(os.sched_getaffinity(0))
    counts = sorted({min(2**i, len(every)) for i in range(len(every).bit_length() + 1)})
    peers = [engine for engine in ("polars", "duckdb") if importlib.util.find_spec(engine)]
    header("input", *(f"{count} of {len(every)} cores" for count in counts), "ratio", "serial share", *peers)
    for name in [*MAIN, "pair.parquet", "many.parquet"]:
        source, seconds = generated(name), []
        for count in counts:
            os.sched_setaffinity(0, every[:count])
            seconds.append(timed(binary, source).seconds)
        ratio = seconds[0] / seconds[-1]
        serial = (len(every) / ratio - 1) / max(len(every) - 1, 1)
        theirs = [f"{peer(engine, source).seconds:.2f} s" if name in MAIN else "" for engine in peers]
        row(name, *(f"{s:.3f} s" for s in seconds), f"{ratio:.2f}x", f"{serial:.0%}", *theirs)


def settings(binary: str) -> None:
    pure = CACHE / "trackbeam-noasm"
    run("go", "build", "-C", ROOT, "-tags=noasm", "-o", pure, "./cmd/trackbeam")
    files = [*MAIN, "pair.parquet"]
    header("setting", *files)
    for flags in ["", "--report=false", "--format csv", "--format jsonl", "--stops --trips --hotspots", "--fixes", "--fixes --format csv", "--fixes --format jsonl"]:
        row(f"`{flags}`" if flags else "default", *(timed(binary, generated(name), *flags.split(), turns=3).cell() for name in files))
    row("`--runner prism` (one run)", *(timed(binary, generated(name), "--runner=prism", turns=1).cell() for name in files))
    row("pure Go, from `-tags noasm`", *(timed(pure, generated(name), turns=3).cell() for name in files))


def inputs(binary: str) -> None:
    header("form", "size", "time and peak", "against plain CSV")
    rows, plain = generated("fleet.parquet", "5e6"), 0.0
    for form in run(sys.executable, HERE / "forms.py").output.splitlines():
        source = CACHE / f"5e6-{SEED}-{re.sub(r'\W+', '-', form)}"
        if not source.exists():
            run(sys.executable, HERE / "forms.py", rows, form, source)
        done, size = timed(binary, source, turns=3), sum(file.stat().st_size for file in (source.iterdir() if source.is_dir() else [source]))
        plain = plain or done.seconds
        row(form, f"{size / 1e6:,.0f} MB", done.cell(), f"{done.seconds / plain:.1f}x")


def large(binary: str) -> None:
    header("input", "`--memory`", "time and peak", "time a row, against 1e7")
    for name in ["fleet.parquet", "pair.parquet"]:
        usual, source = timed(binary, generated(name)), generated(name, "1e8")
        for flags in [[], ["--memory", "512MB"]]:
            done = timed(binary, source, *flags, turns=3)
            row(name, flags[1] if flags else "default", done.cell(), f"{done.seconds / 10 / usual.seconds:.2f}x")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (decoding, cores, settings, inputs, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("section", choices=sections)
    args = parser.parse_args()
    sections[args.section](args.binary)
