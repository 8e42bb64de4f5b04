// grid 64 1  block 256 1  points f32 131072  centres f32 128  nearest i32 16384 out  n 16384  clusters 16  dimensions 8
// The assignment step of k-means: nested uniform loops, with a running minimum in each thread.
kernel void k(global const float *points, global const float *centres, global int *nearest, int n, int clusters,
              int dimensions) {
  int i = get_global_id(0), best = 0;
  float least = 1e30f;
  for (int cluster = 0; cluster < clusters; cluster++) {
    float distance = 0;
    for (int d = 0; d < dimensions; d++) {
      float difference = points[d * n + i] - centres[cluster * dimensions + d];
      distance += difference * difference;
    }
    if (distance < least) {
      least = distance;
      best = cluster;
    }
  }
  nearest[i] = best;
}
