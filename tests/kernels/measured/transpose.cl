// grid 32 32  block 16 16  from f32 262144  to f32 262144 out  n 512
// A transpose through local memory, so that both the reads and the writes of global memory are consecutive.
kernel void k(global const float *from, global float *to, int n) {
  local float tile[16 * 17];
  int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 16;
  tile[y * 17 + x] = from[(top + y) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  to[(left + y) * n + top + x] = tile[x * 17 + y];
}
