// Struct layout, nested initializers, constant addresses and function pointers.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Node { char tag; struct Node *next; short weights[3]; const char *name; };
union Word { char byte; double real; uint32_t halves[2]; };
struct Counted { int count; short items[]; };

static struct Node ring[3] = {
    {'a', &ring[1], {1, 2, 3}, "first"},
    {'b', ring + 2, {[2] = -9}, "second" + 3},
    {.next = ring, .name = "tab\t\"quote\" \xff"},
};
union Word words[] = {{.byte = 7}, {.real = -0.1}, {.halves = {1, 2}}};
struct Counted counted = {3, {10, 20, 30}};
static int sparse[1000] = {[1] = 5, [3] = 6};
short *inner = &ring[1].weights[2];
intptr_t as_number = (intptr_t)&sparse[4] - 4;
const float specials[] = {1e-45f, 3.4e38f, -0.0f, __builtin_inff(), __builtin_nanf("0x123")};
_Alignas(64) char aligned_global[3];

static int twice(int x) { return 2 * x; }
static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }
static int (*const actions[])(int) = {twice, abs};

static int next_ticket(void) {
    static int ticket = 40;
    return ++ticket;
}

int main(int argc, char **argv) {
    struct Node *node = ring;
    for (int step = 0; step < 4; step++, node = node->next)
        printf("%d %d %s %td %d\n", node->tag, node->weights[2], node->name, node - ring, node < node->next);
    printf("%d %g %u %d\n", words[0].byte, words[1].real, words[2].halves[1], counted.items[2]);
    printf("%d %d %d\n", *inner, *(int *)as_number, sparse[999]);
    for (size_t i = 0; i < sizeof specials / sizeof *specials; i++) {
        uint32_t bits;
        memcpy(&bits, &specials[i], sizeof bits);
        printf("%08x\n", bits);
    }

    _Alignas(128) char aligned_local[5] = "abcd";
    printf("%d %d\n", (int)((uintptr_t)aligned_global % 64), (int)((uintptr_t)aligned_local % 128));
    memmove(aligned_local + 1, aligned_local, 3);
    int numbers[6] = {actions[argc](-4), actions[0](21), next_ticket(), next_ticket()};
    qsort(numbers, 6, sizeof *numbers, descending);
    fprintf(stdout, "%s %d %d %d %d\n", aligned_local, numbers[0], numbers[2], numbers[3], argv[argc] == NULL);
    printf("%d %zu\n", (int)(intptr_t)&ring[1] - (int)(intptr_t)ring, (size_t)&((struct Node *)0)->name);
    return 0;
}
