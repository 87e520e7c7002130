"""Time trackbeam cluster beside scikit-learn, its Intel extension and FAISS, and print a Markdown table.

Each side reads a float32 Parquet file, runs 20 Lloyd rounds from the first k rows and writes every row's cluster.
Trackbeam is timed as a whole process, and a peer without interpreter start and imports. The sides take turns, and each
one's best time counts. After the first turn only the fastest peer runs.
"""
import argparse
import json
import math
import shutil
import sys

from race import CACHE, HERE, OURS, SEED, THEIRS, Run, header, row, run

ROUNDS = 20
PLAIN = ["--init=first", "--tolerance=0", f"--max-rounds={ROUNDS}", "--scale=false", "--device=cpu"]


def race(binary: str, work: str, turns: int) -> None:
    shape, k = work.split("/")
    source, helper = CACHE / f"{shape}-{SEED}.parquet", [sys.executable, HERE / "kmeans_peer.py"]
    if not source.exists():
        run(*helper, "generate", source, shape, SEED)
    ours: list[Run] = []
    theirs: list[Run] = []
    for _ in range(turns):
        shutil.rmtree(OURS, ignore_errors=True)
        ours.append(run(binary, "cluster", "--input", source, "--k", k, "--output", OURS, *PLAIN))
        inertia = json.loads((OURS / "model.json").read_text())["inertia"]
        for engine in [min(theirs).output] if theirs else ["scikit-learn", "intelex", "FAISS"]:
            done = run(*helper, engine, source, k, ROUNDS, THEIRS)
            seconds, their_inertia = (float(word) for word in done.output.split())
            if not math.isclose(inertia, their_inertia, rel_tol=2e-3):
                sys.exit(f"{work}: the inertia is {inertia}, and {engine} has {their_inertia}")
            theirs.append(Run(seconds, done.megabytes, engine))
    best, rival = min(ours), min(theirs)
    row(shape, k, best.cell(), f"{rival.output} {rival.cell()}", f"{rival.seconds / best.seconds:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("work", nargs="+", help="ROWSxFEATURES/K, such as 5e5x16/256")
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    header("shape", "k", "Trackbeam", "fastest peer", "ratio")
    for work in args.work:
        race(args.binary, work, args.turns)
