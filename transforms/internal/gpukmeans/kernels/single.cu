// A round in one kernel, which screens in float32 with a lloyd.Table and stores no distance.
//
// The tiles hold groups of points: the first feature of each, then the second, and so on. The table holds |c|² for every
// slot, and then -2c feature by feature.

#include "round.cuh"

extern "C" __global__ void scale(const Points *of, const Plan *by) {
    const Points points = *of;
    const Plan plan = *by;
    const i64 point = blockIdx.x * Threads + threadIdx.x;
    float *tile = (float *)points.tiles + point / Group * points.dims * Group + point % Group;
    for (int feature = 0; feature < points.dims; feature++) {
        const double x = point < points.count ? points.values[point * points.dims + feature] : plan.origin[feature];
        tile[feature * Group] = (float)__dmul_rn(__dsub_rn(x, plan.origin[feature]), plan.lens[feature]);
    }
}

// A Lead is the two lowest scores of a point, and whose the lowest is.
struct Lead {
    float lowest = infinity(), second = infinity();
    int owner = 0;

    __device__ void take(float score, int of) {
        second = fminf(second, fmaxf(lowest, score));
        if (score < lowest) lowest = score, owner = of;
    }
};

__device__ inline float part(float4 four, int i) { return i == 0 ? four.x : i == 1 ? four.y : i == 2 ? four.z : four.w; }

__device__ inline float4 multiplyAdd(float x, float4 y, float4 sum) {
    return float4{fmaf(x, y.x, sum.x), fmaf(x, y.y, sum.y), fmaf(x, y.z, sum.z), fmaf(x, y.w, sum.w)};
}

// A Tile is a thread's four points. They are in registers if Dims gives the number of features, and in the cache if it is 0.
template <int Dims>
struct Tile {
    const float4 *memory;
    float4 held[Dims + 1];

    __device__ Tile(const Points &points, int group) : memory((const float4 *)points.tiles + (i64)group * points.dims * Warp + lane()) {
#pragma unroll
        for (int feature = 0; feature < Dims; feature++) held[feature] = __ldg(memory + feature * Warp);
    }

    __device__ float4 operator[](int feature) const { return Dims > 0 ? held[feature] : __ldg(memory + feature * Warp); }
};

// screen returns the clusters of a thread's points, and the thresholds under which a doubtful point's rivals lie.
// Comparing costs more than multiplying, so it first finds the best quad of centroids, and only then looks inside that.
template <int Dims, int Quads>
__device__ inline Four screen(const Plan &plan, int dims, const Tile<Dims> &tile, float4 &thresholds) {
    const float4 *table = (const float4 *)plan.table;
    const int width = plan.slots / 4;
    Lead quads[4];
    for (int first = 0; plan.k > 4 && 4 * first < plan.k; first += Quads) {
        float4 scores[Quads][4];
#pragma unroll
        for (int quad = 0; quad < Quads; quad++)
            scores[quad][0] = scores[quad][1] = scores[quad][2] = scores[quad][3] = __ldg(table + first + quad);
#pragma unroll(Dims > 0 ? Dims : 1)
        for (int feature = 0; feature < dims; feature++) {
            const float4 x = tile[feature];
#pragma unroll
            for (int quad = 0; quad < Quads; quad++) {
                const float4 y = __ldg(table + (feature + 1) * width + first + quad);
#pragma unroll
                for (int p = 0; p < 4; p++) scores[quad][p] = multiplyAdd(part(x, p), y, scores[quad][p]);
            }
        }
#pragma unroll
        for (int quad = 0; quad < Quads; quad++)
#pragma unroll
            for (int p = 0; p < 4; p++) {
                const float4 s = scores[quad][p];
                quads[p].take(fminf(fminf(s.x, s.y), fminf(s.z, s.w)), first + quad);
            }
    }

    float4 scores[4];
    float norms[4] = {}, limits[4];
#pragma unroll
    for (int p = 0; p < 4; p++) scores[p] = __ldg(table + quads[p].owner);
#pragma unroll(Dims > 0 ? Dims : 2)
    for (int feature = 0; feature < dims; feature++) {
        const float4 x = tile[feature];
        const float weight = __ldg(plan.weights + feature);
#pragma unroll
        for (int p = 0; p < 4; p++) {
            scores[p] = multiplyAdd(part(x, p), __ldg(table + (feature + 1) * width + quads[p].owner), scores[p]);
            norms[p] += weight * part(x, p) * part(x, p);
        }
    }
    Four clusters = {};
#pragma unroll
    for (int p = 0; p < 4; p++) {
        Lead lead = {scores[p].x, quads[p].second, 0};
#pragma unroll
        for (int c = 1; c < 4; c++) lead.take(part(scores[p], c), c);
        limits[p] = plan.gain * lead.lowest + (plan.margin * norms[p] + plan.floor);
        clusters.set(p, lead.second > limits[p] ? 4 * quads[p].owner + lead.owner : Doubtful); // An overflow leaves a doubt too.
    }
    thresholds = float4{limits[0], limits[1], limits[2], limits[3]};
    return clusters;
}

// settle measures in float64 the centroids whose scores are under a point's threshold. The lanes divide them.
__device__ inline Cluster settle(const Points &points, const Plan &plan, int point, float threshold) {
    const float *x = (const float *)points.tiles + (i64)(point / Group) * points.dims * Group + point % Group;
    const float *table = (const float *)plan.table;
    int nearest = None;
    double least = 0;
    const auto take = [&](int rival, double its) {
        if (rival != None && (nearest == None || its < least || (its == least && rival < nearest))) nearest = rival, least = its;
    };
#pragma unroll 1
    for (int rival = lane(); rival < plan.k; rival += Warp) {
        float score = __ldg(table + rival);
#pragma unroll 2
        for (int feature = 0; feature < points.dims; feature++)
            score = fmaf(__ldg(x + feature * Group), __ldg(table + (feature + 1) * plan.slots + rival), score);
        if (!(score > threshold)) take(rival, square(points, plan, point, rival));
    }
#pragma unroll 1
    for (int distance = Warp / 2; distance > 0; distance /= 2) take(__shfl_xor_sync(AllLanes, nearest, distance), __shfl_xor_sync(AllLanes, least, distance));
    return nearest;
}

template <int Dims, int Quads>
__device__ inline void assign(const Points *of, const Plan *by) {
    Tally tally(share(of, by));
    const Points &points = tally.points;
    const Plan &plan = tally.plan;
    for (int group = firstGroup(); group * Group < points.count; group += groupStride()) {
        const Tile<Dims> tile(points, group);
        const Four before = clustersBefore(points, plan, group);
        float4 thresholds;
        Four after = screen<Dims, Quads>(plan, Dims > 0 ? Dims : points.dims, tile, thresholds);
        settleEach(after, [&](int owner, int p) {
            const int point = group * Group + 4 * owner + p;
            const float threshold = __shfl_sync(AllLanes, part(thresholds, p), owner);
            return point < points.count ? settle(points, plan, point, threshold) : None;
        });
        tally.place(group, before, after);
    }
    tally.finish();
}

// assignThree is for three features, as the decision matrix has.
extern "C" __global__ void __launch_bounds__(Threads, 4) assignThree(const Points *of, const Plan *by) { assign<3, 1>(of, by); }

extern "C" __global__ void __launch_bounds__(Threads, 2) assignAny(const Points *of, const Plan *by) { assign<0, 4>(of, by); }
