// grid 128 1  block 64 1  samples f32 73728  medians f32 8192 out  n 8192
// The median of nine samples, by sorting a private array that each thread indexes in its own way.
kernel void k(global const float *samples, global float *medians, int n) {
  int i = get_global_id(0);
  float sorted[9];
  for (int count = 0; count < 9; count++) {
    float sample = samples[count * n + i];
    int at = count;
    for (; at > 0 && sorted[at - 1] > sample; at--) sorted[at] = sorted[at - 1];
    sorted[at] = sample;
  }
  medians[i] = sorted[4];
}
