// grid 128 1  block 128 1  lengths i32 16384  columns i32 262144  entries f32 262144  x f32 10000  y f32 16384 out  rows 16384
// A sparse matrix in ELLPACK form times a vector. Rows differ in length, and the vector is gathered.
kernel void k(global const int *lengths, global const int *columns, global const float *entries, global const float *x,
              global float *y, int rows) {
  int row = get_global_id(0), length = 9 + lengths[row] % 8;
  float sum = 0;
  for (int j = 0; j < length; j++) sum += entries[j * rows + row] * x[columns[j * rows + row]];
  y[row] = sum;
}
