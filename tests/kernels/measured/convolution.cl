// grid 8 32  block 32 8  image f32 65536  weights f32 25  blurred f32 65536 out  n 256  radius 2
// A square filter that skips the taps outside the image, so only the threads at the edges diverge.
kernel void k(global const float *image, global const float *weights, global float *blurred, int n, int radius) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int dy = -radius; dy <= radius; dy++)
    for (int dx = -radius; dx <= radius; dx++)
      if (x + dx >= 0 && x + dx < n && y + dy >= 0 && y + dy < n)
        sum += weights[(dy + radius) * (2 * radius + 1) + dx + radius] * image[(y + dy) * n + x + dx];
  blurred[y * n + x] = sum;
}
