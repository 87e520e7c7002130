// A round for wide points, which screens in float16 on tensor cores.
//
// A centroid's score for a point is |c|²/2 - p·c. Rounding moves it by less than the slack of the point plus that of the
// centroid. Scores are kept lowered by the centroid's slack, so the nearest centroid's lies under any other's plus twice
// the slacks of that other and of the point. Only where two pass that test does the last kernel turn to float64.
//
// Points and centroids lie in tiles of eight rows. A tile holds steps of 16 features, and a step four features of one row
// for each lane, as the tensor cores take them.

#include "round.cuh"

constexpr int TileRows = 8, StepFeatures = 16;

__device__ inline unsigned short toHalf(float x) {
    constexpr float Largest = 65504;
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(fminf(fmaxf(x, -Largest), Largest)));
    return half;
}

__device__ inline float fromHalf(unsigned short half) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
    return x;
}

// The four lanes that share a row are a quad.
__device__ inline float sumOfQuad(float x) {
    x += __shfl_xor_sync(AllLanes, x, 1);
    return x + __shfl_xor_sync(AllLanes, x, 2);
}

__device__ inline float leastOfQuad(float x) {
    x = fminf(x, __shfl_xor_sync(AllLanes, x, 1));
    return fminf(x, __shfl_xor_sync(AllLanes, x, 2));
}

__device__ inline int rowOfThread() { return (blockIdx.x * Threads + threadIdx.x) / 4; }

// halve writes a quad's row, times a sign, into the tiles, and returns its norm and its slack. Rows past the last are 0.
__device__ inline float2 halve(const Plan &plan, const double *values, int rows, int dims, float sign, void *tiles) {
    const i64 row = rowOfThread();
    float norm = 0, lost = 0;
    for (int step = 0; step < plan.steps; step++) {
        u64 halves = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int feature = step * StepFeatures + lane() % 4 * 4 + i;
            if (row >= rows || feature >= dims) continue;
            const float x = sign * (float)((values[row * dims + feature] - plan.origin[feature]) * plan.lens[feature]);
            const unsigned short half = toHalf(x);
            const float error = x - fromHalf(half);
            halves |= (u64)half << 16 * i;
            norm += x * x;
            lost += error * error;
        }
        ((u64 *)tiles)[(row / TileRows * plan.steps + step) * Warp + lane()] = halves;
    }
    norm = sumOfQuad(norm);
    lost = sumOfQuad(lost);

    // One row's error e moves its product with another row v by at most |e||v|, which is under (|e|²/Usual + Usual |v|²)/2
    // for any Usual, and nearest to it where that is float16's usual relative error. Tensor cores also truncate as they
    // add, by up to 10 x 2^-23 of the largest sum for each eight features (Fasi et al., PeerJ CS 7:e330).
    // The floor allows for their taking a subnormal to be as large as the least normal number in that.
    constexpr float Usual = 2.1e-4f, Floor = 1e-12f, Limit = 1e30f;
    const float adding = (dims + 2 * StepFeatures) * 0x1p-22f;
    const float slack = 1.01f * ((Usual / 2 + adding) * norm + lost * (0.5f / Usual)) + Floor;
    return float2{norm, slack < Limit ? slack : infinity()};
}

extern "C" __global__ void halvePoints(const Points *points, const Plan *plan) {
    const float2 row = halve(*plan, points->values, points->count, points->dims, 1, points->tiles);
    if (lane() % 4 == 0) points->slacks[rowOfThread()] = row.y;
}

// halveCentroids begins a round. It keeps the biases finite, since their last bits are to be overwritten.
extern "C" __global__ void halveCentroids(const Plan *plan, int dims) {
    constexpr float NeverNearest = 1e37f, AlwaysARival = -1e37f;
    const float2 row = halve(*plan, plan->centroids, plan->k, dims, -1, plan->table);
    const int slot = rowOfThread();
    if (slot == 0 && lane() == 0) *plan->measured = 0;
    if (lane() % 4 != 0) return;
    plan->slacks[slot] = row.y;
    plan->biases[slot] = slot >= plan->k ? NeverNearest : row.y == infinity() ? AlwaysARival : row.x / 2 - row.y;
}

// multiplyAdd adds the products of two tiles of points with one of centroids, over half of a step. A lane gets the scores
// of its row in each tile for two neighbouring centroids.
__device__ inline void multiplyAdd(float2 &upper, float2 &lower, unsigned upperPoints, unsigned lowerPoints, unsigned centroids) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(upperPoints), "r"(lowerPoints), "r"(centroids));
}

// Leads are the lowest scores that a lane has seen for a row, in order. The last bits of each say which of the lane's
// centroids it belongs to, which saves keeping that apart.
template <int Depth>
struct Leads {
    float lowest[Depth];

    __device__ Leads() {
#pragma unroll
        for (int i = 0; i < Depth; i++) lowest[i] = infinity();
    }

    __device__ void take(float score, unsigned place, unsigned mask) {
        score = __uint_as_float((__float_as_uint(score) & ~mask) | place);
#pragma unroll
        for (int i = Depth - 1; i > 0; i--) lowest[i] = fminf(lowest[i], fmaxf(lowest[i - 1], score));
        lowest[0] = fminf(lowest[0], score);
    }

    __device__ unsigned slot(int i, unsigned mask) const {
        const unsigned place = __float_as_uint(lowest[i]) & mask;
        return place / 2 * TileRows + lane() % 4 * 2 + place % 2;
    }
};

// A lane names up to two candidates for a doubtful point, or says that any of its centroids may be the nearest.
constexpr unsigned AnyOfLane = Doubtful;

template <int Depth>
__device__ inline void judge(const Points &points, const Plan &plan, int point, const Leads<Depth> &leads, unsigned mask) {
    const float window = 2 * (__ldg(plan.slacks + leads.slot(0, mask)) + __ldg(points.slacks + point));
    const float overwritten = (mask + 1) * 0x1p-21f * (fabsf(leads.lowest[0]) + window);
    const float threshold = leastOfQuad(leads.lowest[0] + window + overwritten);
    const bool first = leads.lowest[0] <= threshold, second = leads.lowest[1] <= threshold;
    const int count = sumOfQuad(first + second);
    if (count == 1) {
        if (first) points.verdicts[point] = leads.slot(0, mask);
        return;
    }
    const unsigned named = (first ? leads.slot(0, mask) : None) | (second ? leads.slot(1, mask) : None) << 16;
    ((unsigned *)(points.candidates + point))[lane() % 4] = leads.lowest[Depth - 1] <= threshold ? AnyOfLane : named;
    if (lane() % 4 == 0) points.verdicts[point] = Doubtful;
}

// A warp holds Rows tiles of points in registers, Steps steps at a time, and Whole says that those are all. Its block
// passes the centroids through shared memory, in pieces of Panel tiles by Steps steps.
template <int Rows, int Steps, int Panel, int Depth, bool Whole>
__device__ inline void screen(const Points *points, const Plan *plan) {
    constexpr int Piece = Panel * Steps * Warp, Share = Piece / Threads;
    __shared__ uint2 pieces[2][Piece];
    const int steps = Whole ? Steps : plan->steps, tiles = (plan->k + TileRows - 1) / TileRows;
    const int firstTile = (blockIdx.x * Warps + threadIdx.x / Warp) * Rows;
    const unsigned mask = ~0u >> __clz(2 * ((tiles + Panel - 1) / Panel * Panel) - 1);
    const uint2 *own = (const uint2 *)points->tiles + (i64)firstTile * steps * Warp + lane(), *table = (const uint2 *)plan->table;
    const float2 *biases = (const float2 *)plan->biases + lane() % 4;

    uint2 held[Rows][Steps], coming[Share];
    const auto hold = [&](int step) {
#pragma unroll
        for (int i = 0; i < Rows * Steps; i++) held[i / Steps][i % Steps] = __ldg(own + (i / Steps * steps + step + i % Steps) * Warp);
    };
    const auto fetch = [&](int tile, int step) {
#pragma unroll
        for (int i = 0; i < Share; i++) {
            const unsigned place = i * Threads + threadIdx.x;
            coming[i] = __ldg(table + ((tile + place / (Steps * Warp)) * steps + step) * Warp + place % (Steps * Warp));
        }
    };
    if (Whole) hold(0);
    fetch(0, 0);

    Leads<Depth> leads[Rows];
    for (int tile = 0, turn = 0; tile < tiles; tile += Panel) {
        float2 scores[Panel][Rows];
#pragma unroll
        for (int i = 0; i < Panel * Rows; i++) scores[i / Rows][i % Rows] = __ldg(biases + (tile + i / Rows) * 4);
        for (int step = 0; step < steps; step += Steps, turn ^= 1) {
            if (!Whole) hold(step);
#pragma unroll
            for (int i = 0; i < Share; i++) pieces[turn][i * Threads + threadIdx.x] = coming[i];
            __syncthreads();
            if (step + Steps < steps)
                fetch(tile, step + Steps);
            else if (tile + Panel < tiles)
                fetch(tile + Panel, 0);
#pragma unroll
            for (int i = 0; i < Steps * Panel; i++) {
                const int s = i / Panel, t = i % Panel;
                const uint2 centroids = pieces[turn][(t * Steps + s) * Warp + lane()];
#pragma unroll
                for (int r = 0; r < Rows; r += 2) {
                    multiplyAdd(scores[t][r], scores[t][r + 1], held[r][s].x, held[r + 1][s].x, centroids.x);
                    multiplyAdd(scores[t][r], scores[t][r + 1], held[r][s].y, held[r + 1][s].y, centroids.y);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < Panel * Rows; i++) {
            const int t = i / Rows, r = i % Rows;
            leads[r].take(scores[t][r].x, 2 * (tile + t), mask);
            leads[r].take(scores[t][r].y, 2 * (tile + t) + 1, mask);
        }
    }
#pragma unroll
    for (int r = 0; r < Rows; r++) judge(*points, *plan, (firstTile + r) * TileRows + lane() / 4, leads[r], mask);
}

// The shapes of these three are listed in screens.go too.
extern "C" __global__ void __launch_bounds__(Threads, 2) screen16(const Points *points, const Plan *plan) { screen<4, 1, 8, 2, true>(points, plan); }

extern "C" __global__ void __launch_bounds__(Threads, 2) screen128(const Points *points, const Plan *plan) { screen<4, 8, 2, 3, true>(points, plan); }

extern "C" __global__ void __launch_bounds__(Threads, 2) screenAny(const Points *points, const Plan *plan) { screen<4, 2, 8, 3, false>(points, plan); }

// Nearest finds the nearest of some centroids to one point. All lanes of a warp do so together.
struct Nearest {
    int cluster = None;
    double least = 0;

    __device__ void consider(const Points &points, const Plan &plan, i64 point, int rival) {
        double sum = 0;
#pragma unroll 4
        for (int feature = lane(); feature < points.dims; feature += Warp) sum += term(points, plan, point, rival, feature);
#pragma unroll
        for (int distance = Warp / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(AllLanes, sum, distance);

        // That adds in another order than Space.Square, which matters only in a near tie.
        constexpr double Slip = 1e-12;
        bool nearer = cluster == None || sum < least * (1 - Slip);
        if (!nearer && sum <= least * (1 + Slip)) {
            const double theirs = square(points, plan, point, rival), ours = square(points, plan, point, cluster);
            nearer = theirs < ours || (theirs == ours && rival < cluster);
        }
        if (nearer) cluster = rival, least = sum;
    }
};

// settle measures a doubtful point's candidates, and counts them.
__device__ inline Cluster settle(const Points &points, const Plan &plan, int point, int &measured) {
    const uint4 all = __ldg(points.candidates + point);
    Nearest nearest;
#pragma unroll 1
    for (int quarter = 0; quarter < 4; quarter++) {
        const unsigned named = quarter == 0 ? all.x : quarter == 1 ? all.y : quarter == 2 ? all.z : all.w;
#pragma unroll 1
        for (int i = 0; named == AnyOfLane || i < 2; i++) {
            const int rival = named == AnyOfLane ? i / 2 * TileRows + 2 * quarter + i % 2 : Cluster(named >> 16 * i);
            if (rival >= plan.k) break;
            nearest.consider(points, plan, point, rival);
            measured++;
        }
    }
    return nearest.cluster;
}

// place settles the doubtful verdicts, and moves the points to their clusters.
extern "C" __global__ void __launch_bounds__(Threads, 4) place(const Points *of, const Plan *by) {
    Tally tally(share(of, by));
    const Points &points = tally.points;
    const Plan &plan = tally.plan;
    int measured = 0;
    for (int group = firstGroup(); group * Group < points.count; group += groupStride()) {
        Four after = ((const Four *)points.verdicts)[group * Warp + lane()];
        const Four before = clustersBefore(points, plan, group);
        settleEach(after, [&](int owner, int p) {
            const int point = group * Group + 4 * owner + p;
            return point < points.count ? settle(points, plan, point, measured) : None;
        });
        tally.place(group, before, after);
    }
    tally.finish();
    if (lane() == 0 && measured > 0) atomicAdd(plan.measured, (u64)measured);
}
