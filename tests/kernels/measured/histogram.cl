// grid 64 1  block 64 1  values i32 262144  counts i32 2048 out  each 64
// Each thread counts into its own column of local memory, which takes gathers and scatters. Then the columns are summed.
kernel void k(global const int *values, global int *counts, int each) {
  local int bins[32 * 64];
  int t = get_local_id(0), first = get_group_id(0) * 64 * each;
  for (int bin = 0; bin < 32; bin++) bins[bin * 64 + t] = 0;
  for (int j = 0; j < each; j++) bins[(values[first + j * 64 + t] & 31) * 64 + t]++;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (t < 32) {
    int count = 0;
    for (int column = 0; column < 64; column++) count += bins[t * 64 + column];
    counts[get_group_id(0) * 32 + t] = count;
  }
}
