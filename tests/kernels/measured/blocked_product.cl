// grid 4 8  block 16 8  a f32 65536  b f32 65536  c f32 65536 out  n 256
// A matrix product in which each thread keeps 4 by 4 sums in a private array, which should end up in registers.
kernel void k(global const float *a, global const float *b, global float *c, int n) {
  int column = get_group_id(0) * 64 + get_local_id(0), row = get_global_id(1) * 4;
  float sums[4][4];
  for (int y = 0; y < 4; y++)
    for (int x = 0; x < 4; x++) sums[y][x] = 0;
  for (int j = 0; j < n; j++)
    for (int y = 0; y < 4; y++)
      for (int x = 0; x < 4; x++) sums[y][x] += a[(row + y) * n + j] * b[j * n + column + 16 * x];
  for (int y = 0; y < 4; y++)
    for (int x = 0; x < 4; x++) c[(row + y) * n + column + 16 * x] = sums[y][x];
}
