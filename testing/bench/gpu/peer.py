"""Time Lloyd's rounds in PyTorch on the shapes that a Go benchmark's output lists, and print a Markdown table.

PyTorch gets the fastest of several ways to assign and to add up, with TF32 allowed, and starts from float32 in host
memory. Its points are drawn as Trackbeam's are, but are not the same ones. Compiling is not timed.
"""
import argparse
import itertools
import re
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

ROUNDS = 20
Assign = Callable[[Tensor, Tensor], Tensor]
AddUp = Callable[[Tensor, Tensor, int], Tensor]


def by_product(points: Tensor, centroids: Tensor) -> Tensor:
    norms = centroids.square().sum(1)
    chunks = points.split(2**29 // len(centroids))
    return torch.cat([torch.addmm(norms, chunk, centroids.T, alpha=-2).argmin(1) for chunk in chunks])


def by_difference(points: Tensor, centroids: Tensor) -> Tensor:
    """Only for compiling, which fuses it into one kernel that stores no distance."""
    return (points[:, None] - centroids).square().sum(2).argmin(1)


def by_index(points: Tensor, clusters: Tensor, k: int) -> Tensor:
    sums = points.new_zeros(k, points.shape[1]).index_add_(0, clusters, points)
    return sums / torch.bincount(clusters, minlength=k).clamp(min=1)[:, None]


def by_mask(points: Tensor, clusters: Tensor, k: int) -> Tensor:
    """Only for compiling. With few clusters it avoids the contended additions of by_index."""
    members = clusters[:, None] == torch.arange(k, device=points.device)
    return (points[:, None] * members[:, :, None]).sum(0) / members.sum(0).clamp(min=1)[:, None]


def clock(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def fit(host: Tensor, k: int, assign: Assign, add_up: AddUp, device: str) -> tuple[float, float]:
    """Seconds for the whole fit, and for one round."""
    start = clock(device)
    points = host.to(device)
    centroids, loaded = points[:k].clone(), clock(device)
    for _ in range(ROUNDS):
        centroids = add_up(points, assign(points, centroids), k)
    each = (clock(device) - loaded) / ROUNDS
    (points - centroids[assign(points, centroids)]).square().sum().item()
    return clock(device) - start, each


def fastest(rows: int, dims: int, k: int, device: str) -> tuple[float, float]:
    clouds = torch.randn(300, dims, device=device)[torch.randint(300, (rows,), device=device)]
    host = (clouds + torch.randn_like(clouds)).cpu()
    torch.compiler.reset()
    assigns: list[Assign] = [by_product]
    add_ups: list[AddUp] = [by_index]
    if dims <= 16:
        assigns.append(torch.compile(by_difference, dynamic=False))
    if k <= 8:
        add_ups.append(torch.compile(by_mask, dynamic=False))
    return min(fit(host, k, a, b, device) for a, b in itertools.product(assigns, add_ups) for _ in range(3))


def bandwidth(device: str) -> float:
    """Bytes a second, read and written, in a copy on the device."""
    source = torch.zeros(2**28 if device == "cuda" else 2**20, device=device)
    target, start = source.clone(), clock(device)
    for _ in range(10):
        target.copy_(source)
    return 10 * 2 * source.nbytes / (clock(device) - start)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    torch.set_float32_matmul_precision("high")
    copy_rate = bandwidth(args.device)
    print("| shape | k | fit | PyTorch's | ratio | round | PyTorch's | ratio | share of copy bandwidth |\n" + "|---" * 9 + "|")
    for line in re.finditer(r"Rounds/(\d+)x(\d+)/k=(\d+)\S*\s+\d+\s+(\d+) ns/op.*?([\d.]+) later-round-ms", args.ours.read_text()):
        rows, dims, k = (int(n) for n in line.groups()[:3])
        whole, each = int(line[4]) / 1e9, float(line[5]) / 1e3
        their_whole, their_each = fastest(rows, dims, k, args.device)
        share = rows * (4 * dims + 2) / each / copy_rate  # a round reads the float32 values and the old cluster
        print(f"| {rows}x{dims} | {k} | {whole:.3f} s | {their_whole:.3f} s | {their_whole / whole:.1f}x "
              f"| {each * 1e3:.2f} ms | {their_each * 1e3:.2f} ms | {their_each / each:.1f}x | {share:.0%} |", flush=True)
