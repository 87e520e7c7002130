// distanceToDepot gives each position its distance in kilometres from the nearest depot.
extern "C" __global__ void distanceToDepot(const double *lat, const double *lon, int rows, const double *depotLat, const double *depotLon, int depots, double *km) {
    constexpr double Radian = 3.14159265358979323846 / 180, EarthKm = 6371;
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    double least = 1;
    for (int depot = 0; depot < depots; depot++) {
        const double north = sin((lat[row] - depotLat[depot]) * Radian / 2);
        const double east = sin((lon[row] - depotLon[depot]) * Radian / 2);
        const double haversine = north * north + cos(lat[row] * Radian) * cos(depotLat[depot] * Radian) * east * east;
        least = haversine > least ? least : haversine;
    }
    km[row] = 2 * EarthKm * asin(sqrt(least));
}
