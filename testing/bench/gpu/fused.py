"""Lloyd's round as one Triton kernel that stores no distance. Each adds the points to their clusters' sums and counts."""
import torch
import triton
import triton.language as tl


@triton.jit
def narrow(columns: torch.Tensor, centroids: torch.Tensor, sums: torch.Tensor, counts: torch.Tensor, rows: int,
           K: tl.constexpr, SLOTS: tl.constexpr, BLOCK: tl.constexpr) -> None:
    """For three float32 columns. A program keeps its sums in registers until its last block. SLOTS is K padded."""
    slots = tl.arange(0, SLOTS)
    features = tl.arange(0, 16)
    if SLOTS < 16:
        xs = tl.zeros((SLOTS, BLOCK), tl.float32)
        ys = tl.zeros((SLOTS, BLOCK), tl.float32)
        zs = tl.zeros((SLOTS, BLOCK), tl.float32)
        ones = tl.zeros((SLOTS, BLOCK), tl.float32)
    else:
        totals = tl.zeros((SLOTS, 16), tl.float32)
    for first in range(tl.program_id(0) * BLOCK, rows, tl.num_programs(0) * BLOCK):
        at = first + tl.arange(0, BLOCK)
        inside = at < rows
        x = tl.load(columns + at, inside, 0.0)
        y = tl.load(columns + rows + at, inside, 0.0)
        z = tl.load(columns + 2 * rows + at, inside, 0.0)
        least = tl.full((BLOCK,), float("inf"), tl.float32)
        nearest = tl.zeros((BLOCK,), tl.int32)
        for c in tl.static_range(K):
            cx = tl.load(centroids + 3 * c)
            cy = tl.load(centroids + 3 * c + 1)
            cz = tl.load(centroids + 3 * c + 2)
            score = 0.5 * (cx * cx + cy * cy + cz * cz) - x * cx - y * cy - z * cz
            nearest = tl.where(score < least, c, nearest)
            least = tl.minimum(least, score)
        member = tl.where(inside, nearest, -1)[None, :] == slots[:, None]
        if SLOTS < 16:
            xs += tl.where(member, x[None, :], 0.0)
            ys += tl.where(member, y[None, :], 0.0)
            zs += tl.where(member, z[None, :], 0.0)
            ones += tl.where(member, 1.0, 0.0)
        else:
            of = features[None, :]
            values = tl.where(of == 0, x[:, None], tl.where(of == 1, y[:, None], tl.where(of == 2, z[:, None], 1.0)))
            totals = tl.dot(member.to(tl.float16), values.to(tl.float16), totals)
    if SLOTS < 16:
        tl.atomic_add(sums + 3 * slots, tl.sum(xs, 1), slots < K, sem="relaxed")
        tl.atomic_add(sums + 3 * slots + 1, tl.sum(ys, 1), slots < K, sem="relaxed")
        tl.atomic_add(sums + 3 * slots + 2, tl.sum(zs, 1), slots < K, sem="relaxed")
        tl.atomic_add(counts + slots, tl.sum(ones, 1), slots < K, sem="relaxed")
    else:
        tl.atomic_add(sums + 3 * slots[:, None] + features[None, :], totals, features[None, :] < 3, sem="relaxed")
        tl.atomic_add(counts + slots, tl.sum(tl.where(features[None, :] == 3, totals, 0.0), 1), sem="relaxed")


@triton.jit
def wide(points: torch.Tensor, opposites: torch.Tensor, norms: torch.Tensor, sums: torch.Tensor, counts: torch.Tensor, rows: int,
         K: tl.constexpr, DIMS: tl.constexpr, BLOCK: tl.constexpr, PANEL: tl.constexpr, COPIES: tl.constexpr) -> None:
    """For float16 rows, on tensor cores. The sums have copies so that programs seldom meet. DIMS and K are powers of two."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < rows
    features = tl.arange(0, DIMS)
    x = tl.load(points + at[:, None] * DIMS + features[None, :], inside[:, None], 0.0)
    least = tl.full((BLOCK,), float("inf"), tl.float32)
    nearest = tl.zeros((BLOCK,), tl.int32)
    for first in range(0, K, PANEL):
        panel = first + tl.arange(0, PANEL)
        y = tl.load(opposites + panel[None, :] * DIMS + features[:, None])
        lowest, place = tl.min(tl.dot(x, y) + tl.load(norms + panel)[None, :], 1, return_indices=True)
        nearest = tl.where(lowest < least, first + place, nearest)
        least = tl.minimum(least, lowest)
    slot = tl.program_id(0) % COPIES * K + nearest
    tl.atomic_add(sums + slot[:, None] * DIMS + features[None, :], x.to(tl.float32), inside[:, None], sem="relaxed")
    tl.atomic_add(counts + slot, 1.0, inside, sem="relaxed")
