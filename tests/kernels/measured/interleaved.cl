// grid 512 1  block 256 1  rgba f32 524288  yuv f32 393216 out
// A change of colour space, which reads with a stride of four and writes with a stride of three.
kernel void k(global const float *rgba, global float *yuv) {
  int i = get_global_id(0);
  float alpha = rgba[4 * i + 3], r = alpha * rgba[4 * i], g = alpha * rgba[4 * i + 1], b = alpha * rgba[4 * i + 2];
  float luma = 0.299f * r + 0.587f * g + 0.114f * b;
  yuv[3 * i] = luma;
  yuv[3 * i + 1] = 0.5f + 0.564f * (b - luma);
  yuv[3 * i + 2] = 0.5f + 0.713f * (r - luma);
}
