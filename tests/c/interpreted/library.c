// The interpreter's C library must print what the real one does. It is run with the arguments in `cuda.rs`.
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Entry { int key; const char *name; };

static int by_key(const void *a, const void *b) { return ((const struct Entry *)a)->key - ((const struct Entry *)b)->key; }
static void goodbye(void) { puts("goodbye"); }

static void options(int argc, char **argv) {
  static struct option known[] = {{"size", required_argument, 0, 's'}, {"quiet", no_argument, 0, 'q'}, {0}};
  for (int code; (code = getopt_long(argc, argv, "s:vq", known, NULL)) != -1;) printf("%c %s\n", code, code == 's' ? optarg : "");
  while (optind < argc) puts(argv[optind++]);
}

static void files(void) {
  FILE *file = fopen("written.txt", "w");
  fprintf(file, "12 0x1f 2.5e3 word, rest\n-7");
  fclose(file);
  file = fopen("written.txt", "r");
  int a, b, used;
  double c;
  char word[8], line[32];
  printf("%d ", fscanf(file, "%d%i %lf %7[a-z],%n", &a, &b, &c, word, &used));
  printf("%d %d %g %s %d [%s]", a, b, c, word, used, fgets(line, sizeof line, file));
  printf(" %d", feof(file));
  printf(" %d", fscanf(file, "%d", &a));
  printf(" %d %d", a, feof(file));
  printf(" %d", fscanf(file, "%d", &a));
  fseek(file, -2, SEEK_END);
  printf(" %zu %d\n", fread(line, 1, 9, file), fopen("absent.txt", "r") == NULL);
  printf("%d %d\n", sscanf("x", "%d", &a), sscanf("50% 3", "%d%% %*d", &a));
}

int main(int argc, char **argv) {
  atexit(goodbye);
  options(argc, argv);
  files();
  printf("[%5d|%-5d|%05d|%+d|%x|%#o|%hhd|%lld|%zu|%c|%%]\n", 42, 42, 42, 42, -1, 8, 300, -1ll << 40, sizeof(long), 'z');
  printf("[%f|%.2e|%g|%10.3f|%a|%*d|%.3s|%-6s|%6s]\n", 0.1, 12345.678, 1e-5, -M_PI, 1.5, 4, 7, "abcdef", "ab", "ab");
  int first = rand();
  srand(42);
  srand48(7);
  printf("%d %d %.17g\n", first, rand(), drand48());
  printf("%.17g %.9g %g\n", exp(argc), powf(argc, 0.3f), fmod(7.5, argc));

  struct Entry entries[] = {{3, "c"}, {1, "a"}, {3, "d"}, {2, "b"}, {0, "z"}};
  qsort(entries, 5, sizeof *entries, by_key);
  char *text = calloc(4, 1), *end;
  text = realloc(text, 32);
  for (int i = 0; i < 5; i++) strcat(strcat(text, entries[i].name), ",");
  for (char *token = strtok(text, ","); token; token = strtok(NULL, ",")) printf("%s ", token);
  int length = snprintf(text, 6, "%ld", strtol(" -123456x", &end, 10));
  printf("%d %s %s %zu %s\n", length, text, end, strlen(text), strchr(text, '2'));
  free(text);
  exit(5);
}
