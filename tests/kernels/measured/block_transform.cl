// grid 32 32  block 8 8  image f32 65536  basis f32 64  spectrum f32 65536 out  n 256
// A separable transform of 8 by 8 blocks, as in JPEG. A row of threads is narrower than the widest vectors.
kernel void k(global const float *image, global const float *basis, global float *spectrum, int n) {
  local float pixels[64];
  local float rows[64];
  int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * n + get_global_id(0);
  pixels[y * 8 + x] = image[at];
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (int j = 0; j < 8; j++) sum += pixels[y * 8 + j] * basis[j * 8 + x];
  rows[y * 8 + x] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0;
  for (int j = 0; j < 8; j++) sum += basis[j * 8 + y] * rows[j * 8 + x];
  spectrum[at] = sum;
}
