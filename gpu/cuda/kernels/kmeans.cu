// The kernels of K-Means. "go generate" compiles them to kmeans.ptx, and the fake driver runs this same text.
//
// Points lie in groups of 128: the first feature of each, then the second, and so on, and last any weights. A round
// screens in float32 without storing a distance, settles the doubtful points in float64, and adds up only the points that
// changed cluster. Every argument has 64 bits, as gorgonia.org/cu needs.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned short Cluster;

constexpr int Warp = 32, Group = 4 * Warp, Warps = 8, Threads = Warps * Warp;
constexpr int Panel = 16; // centroids that lie side by side in the table
constexpr Cluster None = 0xffff;

// A Plan is what a round needs apart from the points. plan.go fills it in.
struct Plan {
    int dims, width, k, copies; // width counts the weights too
    float gain, margin, floor;
    int teams;                                      // warps that share a group, and divide the centroids
    const double *origin, *lens, *factor, *grid;    // by feature
    const double *centroids;                        // by centroid and feature
    const float *weights;                           // by feature
    const float *table;                             // by panel: |c|², and then -2c by feature
    u64 *totals;                                    // by copy, centroid and feature, and last the weight: two words each
};

struct Move {
    unsigned point, from;
};

struct Doubt {
    unsigned point;
    float threshold;
};

struct Counts {
    unsigned moves, doubts;
};

__device__ inline i64 at(i64 point, int feature, int width) { return (point / Group * width + feature) * Group + point % Group; }

__device__ inline float infinity() { return __int_as_float(0x7f800000); }

// square is Space.Square. The intrinsics keep the compiler from fusing its operations.
__device__ inline double square(const Plan &plan, const double *values, i64 point, int cluster) {
    const double *centroid = plan.centroids + (i64)cluster * plan.dims, *x = values + at(point, 0, plan.width);
    double sum = 0;
    for (int d = 0; d < plan.dims; d++) {
        double delta = __dmul_rn(__dsub_rn(x[d * Group], centroid[d]), plan.factor[d]);
        sum = __dadd_rn(sum, __dmul_rn(delta, delta));
    }
    return sum;
}

__device__ inline void place(Cluster *clusters, Move *moves, Counts *counts, unsigned point, Cluster from, Cluster to) {
    if (from != to) {
        clusters[point] = to;
        moves[atomicAdd(&counts->moves, 1u)] = Move{point, from};
    }
}

// scale makes the float32 copy of some groups.
extern "C" __global__ void scale(const Plan *__restrict__ plan, const double *__restrict__ values, float *__restrict__ tiles, i64 groups) {
    const int dims = plan->dims, width = plan->width;
    for (i64 group = blockIdx.x; group < groups; group += gridDim.x)
        for (int i = threadIdx.x; i < dims * Group; i += Threads)
            tiles[group * dims * Group + i] = (float)__dmul_rn(__dsub_rn(values[group * width * Group + i], plan->origin[i / Group]), plan->lens[i / Group]);
}

// The two lowest scores of a point, and whose the lowest is.
struct Lead {
    float lowest, second;
    int cluster;

    __device__ void take(float score, int of) {
        second = fminf(second, fmaxf(lowest, score));
        if (score < lowest) lowest = score, cluster = of;
    }
};

// Each thread holds four points against Step centroids in registers.
template <int Step>
__device__ inline void screen(const Plan &plan, const float *__restrict__ tiles, Cluster *clusters, Move *moves, Doubt *doubts, Counts *counts, i64 n) {
    const int dims = plan.dims, k = plan.k, teams = Step == Panel ? plan.teams : 1;
    const int lane = threadIdx.x % Warp, member = threadIdx.x / Warp % teams;
    const i64 group = (i64)blockIdx.x * (Warps / teams) + threadIdx.x / Warp / teams;
    const bool inside = group * Group < n;
    const float4 *tile = (const float4 *)tiles + group * dims * Warp + lane;

    ushort4 before = {};
    if (inside && member == 0) before = ((const ushort4 *)clusters)[group * Warp + lane]; // early, to hide the wait

    Lead leads[4];
    for (Lead &lead : leads) lead = Lead{infinity(), infinity(), 0};
    for (int first = member * Step; inside && first < k; first += teams * Step) {
        const float4 *panel = (const float4 *)(plan.table + (i64)(first / Panel) * (dims + 1) * Panel + first % Panel);
        float scores[Step][4];
#pragma unroll
        for (int c = 0; c < Step; c += 4) {
            const float4 norms = __ldg(panel + c / 4);
#pragma unroll
            for (int p = 0; p < 4; p++) scores[c][p] = norms.x, scores[c + 1][p] = norms.y, scores[c + 2][p] = norms.z, scores[c + 3][p] = norms.w;
        }
#pragma unroll(Step == Panel ? 2 : 4) // as far as the registers go
        for (int d = 0; d < dims; d++) {
            const float4 points = __ldg(tile + d * Warp);
            const float x[4] = {points.x, points.y, points.z, points.w};
#pragma unroll
            for (int c = 0; c < Step; c += 4) {
                const float4 y = __ldg(panel + ((d + 1) * Panel + c) / 4);
#pragma unroll
                for (int p = 0; p < 4; p++) {
                    scores[c][p] = fmaf(x[p], y.x, scores[c][p]);
                    scores[c + 1][p] = fmaf(x[p], y.y, scores[c + 1][p]);
                    scores[c + 2][p] = fmaf(x[p], y.z, scores[c + 2][p]);
                    scores[c + 3][p] = fmaf(x[p], y.w, scores[c + 3][p]);
                }
            }
        }
#pragma unroll
        for (int c = 0; c < Step; c++)
#pragma unroll
            for (int p = 0; p < 4; p++) leads[p].take(scores[c][p], first + c);
    }

    if (teams > 1) {
        __shared__ Lead shared[4][Threads];
        for (int p = 0; p < 4; p++) shared[p][threadIdx.x] = leads[p];
        __syncthreads();
        for (int other = 1; member == 0 && other < teams; other++)
#pragma unroll
            for (int p = 0; p < 4; p++) {
                const Lead theirs = shared[p][threadIdx.x + other * Warp];
                leads[p].take(theirs.lowest, theirs.cluster);
                leads[p].second = fminf(leads[p].second, theirs.second);
            }
    }
    if (!inside || member != 0) return;

    float norms[4] = {};
    for (int d = 0; d < dims; d++) {
        const float4 x = __ldg(tile + d * Warp);
        const float weight = __ldg(plan.weights + d);
        norms[0] += weight * x.x * x.x, norms[1] += weight * x.y * x.y, norms[2] += weight * x.z * x.z, norms[3] += weight * x.w * x.w;
    }
    const Cluster old[4] = {before.x, before.y, before.z, before.w};
#pragma unroll
    for (int p = 0; p < 4; p++) {
        const i64 point = group * Group + 4 * lane + p;
        const float threshold = plan.gain * leads[p].lowest + (plan.margin * norms[p] + plan.floor);
        if (point >= n) break;
        if (leads[p].second > threshold)
            place(clusters, moves, counts, point, old[p], leads[p].cluster);
        else // also after an overflow
            doubts[atomicAdd(&counts->doubts, 1u)] = Doubt{(unsigned)point, threshold};
    }
}

extern "C" __global__ void __launch_bounds__(Threads) screenFew(const Plan *__restrict__ plan, const float *tiles, Cluster *clusters, Move *moves, Doubt *doubts, Counts *counts, i64 n) {
    screen<4>(*plan, tiles, clusters, moves, doubts, counts, n);
}

extern "C" __global__ void __launch_bounds__(Threads, 2) screenMany(const Plan *__restrict__ plan, const float *tiles, Cluster *clusters, Move *moves, Doubt *doubts, Counts *counts, i64 n) {
    screen<Panel>(*plan, tiles, clusters, moves, doubts, counts, n);
}

// settle gives a block of one warp to each doubtful point. Only the centroids under its threshold are measured.
extern "C" __global__ void settle(const Plan *__restrict__ plan, const double *__restrict__ values, const float *__restrict__ tiles, Cluster *clusters, Move *moves, const Doubt *doubts, Counts *counts) {
    __shared__ double squares[Warp];
    __shared__ int nearest[Warp];
    const int dims = plan->dims, lane = threadIdx.x;
    for (unsigned i = blockIdx.x, n = counts->doubts; i < n; i += gridDim.x) {
        const Doubt doubt = doubts[i];
        const float *x = tiles + at(doubt.point, 0, dims);
        double least = 0;
        int best = None;
        for (int c = lane; c < plan->k; c += Warp) {
            const float *y = plan->table + (i64)(c / Panel) * (dims + 1) * Panel + c % Panel;
            float score = y[0];
#pragma unroll 8
            for (int d = 0; d < dims; d++) score = fmaf(x[d * Group], y[(d + 1) * Panel], score);
            if (score > doubt.threshold) continue;
            const double exact = square(*plan, values, doubt.point, c);
            if (best == None || exact < least) least = exact, best = c;
        }
        squares[lane] = least, nearest[lane] = best;
        __syncthreads();
        if (lane == 0) {
            for (int other = 1; other < Warp; other++)
                if (nearest[other] != None && (best == None || squares[other] < least || (squares[other] == least && nearest[other] < best)))
                    least = squares[other], best = nearest[other];
            place(clusters, moves, counts, doubt.point, clusters[doubt.point], best);
        }
        __syncthreads();
    }
}

// add adds to an integer of 128 bits. Whoever overflows the low word carries, so the order does not matter.
__device__ inline void add(u64 *total, i64 x, i64 weight) {
    const u64 low = (u64)x * (u64)weight, old = atomicAdd(total, low);
    const u64 high = (u64)__mul64hi(x, weight) + (old + low < old);
    if (high != 0) atomicAdd(total + 1, high);
}

// tally adds the moves to the totals, which have several copies so that threads seldom meet.
extern "C" __global__ void tally(const Plan *__restrict__ plan, const double *__restrict__ values, const Cluster *__restrict__ clusters, const Move *__restrict__ moves, const Counts *counts) {
    const int dims = plan->dims, width = plan->width;
    const unsigned thread = blockIdx.x * Threads + threadIdx.x, n = counts->moves;
    u64 *totals = plan->totals + 2 * (i64)(thread % plan->copies) * plan->k * (dims + 1);
    for (unsigned i = thread; i < n; i += gridDim.x * Threads) {
        const Move move = moves[i];
        const i64 weight = width > dims ? ((const i64 *)values)[at(move.point, dims, width)] : 1, to = clusters[move.point];
        for (int d = blockIdx.y; d <= dims; d += gridDim.y) {
            const i64 x = d < dims ? __double2ll_rz(__dmul_rn(values[at(move.point, d, width)], plan->grid[d])) : 1;
            add(totals + 2 * (to * (dims + 1) + d), x, weight);
            if (move.from != None) add(totals + 2 * ((i64)move.from * (dims + 1) + d), -x, weight);
        }
    }
}

// measure gives each point's squared distance from its centroid.
extern "C" __global__ void measure(const Plan *__restrict__ plan, const double *__restrict__ values, const Cluster *__restrict__ clusters, double *__restrict__ squares, i64 n) {
    const i64 point = (i64)blockIdx.x * Threads + threadIdx.x;
    if (point < n) squares[point] = square(*plan, values, point, clusters[point]);
}
