// What follows either kind of screening: settling the doubtful points, and adding up those that changed cluster.

#include "common.cuh"

constexpr Cluster Doubtful = 0xfffe;

// Four holds the clusters of a thread's four points.
struct alignas(8) Four {
    u64 bits;

    __device__ Cluster operator[](int p) const { return bits >> 16 * p; }
    __device__ void set(int p, Cluster cluster) { bits ^= (u64)((*this)[p] ^ cluster) << 16 * p; }
};

__device__ inline Four clustersBefore(const Points &points, const Plan &plan, int group) {
    return plan.anew ? Four{~0ull} : ((const Four *)points.clusters)[group * Warp + lane()];
}

// settleEach gives each doubtful point of a group the cluster that settle returns, which the whole warp calls.
template <class Settle>
__device__ inline void settleEach(Four &clusters, Settle settle) {
    const bool any = clusters[0] == Doubtful || clusters[1] == Doubtful || clusters[2] == Doubtful || clusters[3] == Doubtful;
    if (!__any_sync(AllLanes, any)) return;
#pragma unroll 1
    for (int p = 0; p < 4; p++)
        for (unsigned owners = __ballot_sync(AllLanes, clusters[p] == Doubtful); owners != 0; owners &= owners - 1) {
            const int owner = __ffs(owners) - 1;
            const Cluster nearest = settle(owner, p);
            if (lane() == owner) clusters.set(p, nearest);
        }
}

struct alignas(8) Move {
    int point;
    Cluster from, to;
};

__shared__ Move sharedMoves[Warps][Warp + Group];

struct Arguments {
    Points points;
    Plan plan;
};

// share copies a kernel's arguments to shared memory, where their many fields take no registers.
__device__ inline const Arguments &share(const Points *points, const Plan *plan) {
    __shared__ Arguments shared;
    if (threadIdx.x == 0) shared = Arguments{*points, *plan};
    __syncthreads();
    return shared;
}

// A Tally keeps the clusters and their totals up to date. Each warp lets its moves pile up until all lanes have work.
struct Tally {
    const Points &points;
    const Plan &plan;
    const Totals totals;
    int waiting = 0;

    __device__ Tally(const Arguments &of) : points(of.points), plan(of.plan), totals(plan.totals, plan.k * (points.dims + 1)) {}

    __device__ void place(int group, Four before, Four after) {
        const int first = group * Group + 4 * lane();
        if (before.bits != after.bits) ((Four *)points.clusters)[first / 4] = after;
        if (!plan.tallying) return;
#pragma unroll
        for (int p = 0; p < 4; p++) {
            const bool moved = before[p] != after[p] && first + p < points.count;
            const unsigned movers = __ballot_sync(AllLanes, moved);
            if (moved) sharedMoves[threadIdx.x / Warp][waiting + __popc(movers & ((1u << lane()) - 1))] = Move{first + p, before[p], after[p]};
            waiting += __popc(movers);
        }
        if (waiting >= Warp) addUp();
    }

    __device__ void addUp() {
        const unsigned dims = points.dims;
        __syncwarp();
#pragma unroll 1
        for (unsigned i = lane(); i < waiting * (dims + 1); i += Warp) {
            const unsigned place = i / (dims + 1), feature = i % (dims + 1);
            const Move move = sharedMoves[threadIdx.x / Warp][place];
            const i64 weight = points.weights ? __ldg(points.weights + move.point) : 1;
            i64 x = 1;
            int cell = plan.k * dims, stride = 1;
            if (feature < dims) {
                x = __double2ll_rz(__dmul_rn(__ldg(points.values + (i64)move.point * dims + feature), __ldg(plan.grid + feature)));
                cell = feature, stride = dims;
            }
            totals.add(cell + move.to * stride, place, product(x, weight));
            if (move.from != None) totals.add(cell + move.from * stride, place, product(-x, weight));
        }
        __syncwarp();
        waiting = 0;
    }

    __device__ void finish() {
        addUp();
        totals.flush();
    }
};

__device__ inline int firstGroup() { return blockIdx.x * Warps + threadIdx.x / Warp; }

__device__ inline int groupStride() { return gridDim.x * Warps; }
