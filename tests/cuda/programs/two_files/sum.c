int sum(const int *data, int count) {
  int all = 0;
  while (count--) all += data[count];
  return all;
}
