// grid 1000 1  block 100 1  x f32 99950  coefficients f32 24  y f32 99950 out  n 99950  terms 24
// Horner's rule, in blocks whose size is no multiple of 8 or 16. The last block is only half used.
kernel void k(global const float *x, global const float *coefficients, global float *y, int n, int terms) {
  int i = get_global_id(0);
  if (i >= n) return;
  float sum = 0;
  for (int term = 0; term < terms; term++) sum = sum * x[i] + coefficients[term];
  y[i] = sum;
}
