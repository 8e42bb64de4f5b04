// grid 128 1  block 128 1  keys i32 16384  sorted i32 16384 out
// Each block sorts its keys. A thread's partner differs from it in one bit, and the barrier is in two nested loops.
kernel void k(global const int *keys, global int *sorted) {
  local int tile[128];
  int t = get_local_id(0);
  tile[t] = keys[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int run = 2; run <= 128; run *= 2)
    for (int bit = run / 2; bit > 0; bit /= 2) {
      int partner = t ^ bit;
      if (partner > t) {
        int low = tile[t], high = tile[partner];
        if ((low > high) == ((t & run) == 0)) {
          tile[t] = high;
          tile[partner] = low;
        }
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  sorted[get_global_id(0)] = tile[t];
}
