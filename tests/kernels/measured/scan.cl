// grid 512 1  block 256 1  values i32 131072  sums i32 131072 out
// Hillis and Steele's prefix sum within each block. A private value lives across each barrier of the loop.
kernel void k(global const int *values, global int *sums) {
  local int partial[256];
  int t = get_local_id(0), sum = values[get_global_id(0)];
  for (int distance = 1; distance < 256; distance *= 2) {
    partial[t] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t >= distance) sum += partial[t - distance];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  sums[get_global_id(0)] = sum;
}
