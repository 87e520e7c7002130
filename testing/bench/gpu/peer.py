"""Time Lloyd's rounds in PyTorch and Triton on the shapes that a Go benchmark's output lists, and print a Markdown table.

Each loop's own time is on an indented line.

The peer is the fastest of several loops, in TF32 and float16 too, and starts from float32 in host memory. Its points are
drawn as Trackbeam's are, but are not the same ones. Compiling is not timed. A loop counts only if its inertia is within
1% of the plain one's.
"""
import argparse
import functools
import math
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import fused
import torch
from torch import Tensor

ROUNDS = 20
Round = Callable[[Tensor, Tensor], Tensor]


class Loop(NamedTuple):
    name: str
    arrange: Callable[[Tensor], Tensor]  # once, for the points
    round: Round  # from arranged points and centroids to the means


class Timing(NamedTuple):
    fit: float
    round: float
    name: str


def by_product(points: Tensor, centroids: Tensor) -> Tensor:
    norms, own = centroids.square().sum(1).to(points.dtype), centroids.to(points.dtype)
    chunks = points.split(2**29 // len(centroids))
    return torch.cat([torch.addmm(norms, chunk, own.T, alpha=-2).argmin(1) for chunk in chunks])


def product_round(points: Tensor, centroids: Tensor) -> Tensor:
    clusters = by_product(points, centroids)
    sums = torch.zeros_like(centroids).index_add_(0, clusters, points.float())
    return sums / torch.bincount(clusters, minlength=len(centroids)).clamp(min=1)[:, None]


def mask_round(points: Tensor, centroids: Tensor) -> Tensor:
    """Only for compiling, which fuses it into kernels that store no distance."""
    clusters = (points[:, None] - centroids).square().sum(2).argmin(1)
    members = clusters[:, None] == torch.arange(len(centroids), device=points.device)
    return (points[:, None] * members[:, :, None]).sum(0) / members.sum(0).clamp(min=1)[:, None]


def narrow_round(block: int, warps: int, columns: Tensor, centroids: Tensor) -> Tensor:
    k, programs = len(centroids), 16 * torch.cuda.get_device_properties(0).multi_processor_count
    totals = centroids.new_zeros(4 * k)
    sums, counts = totals[:3 * k].view(k, 3), totals[3 * k:]
    fused.narrow[(programs,)](columns, centroids, sums, counts, columns.shape[1], k, 1 << (k - 1).bit_length(), block, num_warps=warps)
    return sums / counts.clamp(min=1)[:, None]


def wide_round(block: int, panel: int, warps: int, points: Tensor, centroids: Tensor) -> Tensor:
    (k, dims), copies = centroids.shape, 16
    sums, counts = centroids.new_zeros(copies, k, dims), centroids.new_zeros(copies, k)
    opposites, norms = (-2 * centroids).half(), centroids.square().sum(1)
    fused.wide[(math.ceil(len(points) / block),)](points, opposites, norms, sums, counts, len(points), k, dims, block, panel, copies, num_warps=warps)
    return sums.sum(0) / counts.sum(0).clamp(min=1)[:, None]


def loops(dims: int, k: int) -> Iterator[Loop]:
    yield Loop("PyTorch, TF32", Tensor.float, product_round)
    yield Loop("PyTorch, float16", Tensor.half, product_round)
    if k <= 8:
        yield Loop("PyTorch, compiled", Tensor.float, torch.compile(mask_round, dynamic=False))
    if dims == 3:
        for block, warps in [(512, 4), (1024, 8), (256, 4), (128, 1)]:
            yield Loop(f"Triton, float32, {block}/{warps}", lambda points: points.T.contiguous(), functools.partial(narrow_round, block, warps))
    else:
        for block, panel, warps in [(128, 64, 4), (128, 128, 8), (64, 128, 4), (256, 64, 8)]:
            yield Loop(f"Triton, float16, {block}x{panel}/{warps}", Tensor.half, functools.partial(wide_round, block, panel, warps))


def clock() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def fit(host: Tensor, k: int, loop: Loop, rounds: int = ROUNDS) -> tuple[Timing, float]:
    """One more round stands for measuring the result, so the inertia is not timed."""
    start = clock()
    points = host.cuda()
    arranged, centroids, loaded = loop.arrange(points), points[:k].clone(), clock()
    for _ in range(rounds):
        centroids = loop.round(arranged, centroids)
    each = (clock() - loaded) / rounds
    loop.round(arranged, centroids).cpu()
    timing = Timing(clock() - start, each, loop.name)
    return timing, (points - centroids[by_product(points, centroids)]).square().sum().item()


def timings(rows: int, dims: int, k: int) -> Iterator[Timing]:
    clouds = torch.randn(300, dims, device="cuda")[torch.randint(300, (rows,), device="cuda")]
    host, plain = (clouds + torch.randn_like(clouds)).cpu(), 0.0
    for loop in loops(dims, k):
        try:
            fit(host, k, loop, rounds=1)  # This compiles it.
            timing, inertia = fit(host, k, loop)
            for _ in range(4 if timing.fit < 0.5 else 0):
                timing = min(timing, fit(host, k, loop)[0])
        except Exception as error:  # noqa: BLE001  One loop that this GPU cannot run must not cost the rest.
            print(f"  {loop.name} failed: {error}", flush=True)
            continue
        plain = plain or inertia
        print(f"  {rows}x{dims} k={k} {loop.name}: fit {timing.fit * 1e3:.1f} ms, round {timing.round * 1e3:.3f} ms, inertia {inertia / plain:.4f}", flush=True)
        if math.isclose(inertia, plain, rel_tol=0.01):
            yield timing


def bandwidth() -> float:
    """Bytes a second, read and written, in a copy on the device."""
    source = torch.rand(2**28, device="cuda")
    target = source.clone()
    start = clock()
    for _ in range(10):
        target.copy_(source)
    return 10 * 2 * source.nbytes / (clock() - start)


def compare(ours: str) -> list[str]:
    """Prints a row for each shape as soon as it is ready, and returns what is wrong with the comparison."""
    copy_rate = bandwidth()
    print(f"A copy on the device moves {copy_rate / 1e9:.0f} GB/s.")
    print("| shape | k | fit | peer's | ratio | round | peer's | ratio | share of copy bandwidth | peer |\n" + "|---" * 10 + "|", flush=True)
    lines = re.findall(r"Rounds/(\d+)x(\d+)/k=(\d+)\S*\s+\d+\s+(\d+) ns/op.*?([\d.]+) later-round-ms", ours)
    faults = [] if lines else ["there are no timings of Trackbeam"]
    for line in lines:
        rows, dims, k = (int(n) for n in line[:3])
        whole, each = int(line[3]) / 1e9, float(line[4]) / 1e3
        theirs = list(timings(rows, dims, k))
        if not any(timing.name.startswith("Triton") for timing in theirs):
            faults.append(f"no Triton loop counts for {rows}x{dims} with k={k}")
        if not theirs:
            continue
        their_whole, fastest = min(theirs).fit, min(theirs, key=lambda timing: timing.round)
        share = rows * (4 * dims + 2) / each / copy_rate  # A round reads the float32 values and the old cluster.
        print(f"| {rows}x{dims} | {k} | {whole * 1e3:.1f} ms | {their_whole * 1e3:.1f} ms | {their_whole / whole:.1f}x "
              f"| {each * 1e3:.2f} ms | {fastest.round * 1e3:.2f} ms | {fastest.round / each:.1f}x | {share:.0%} | {fastest.name} |", flush=True)
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    torch.set_float32_matmul_precision("high")
    sys.exit("; ".join(compare(parser.parse_args().ours.read_text())) or None)
