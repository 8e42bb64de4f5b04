#include <stdio.h>
#include <stdlib.h>

typedef struct Tree { struct Tree *left, *right; } Tree;

static Tree *build(long depth) {
    Tree *left = depth ? build(depth - 1) : NULL, *right = depth ? build(depth - 1) : NULL;
    Tree *tree = malloc(sizeof *tree);
    *tree = (Tree){left, right};
    return tree;
}

static long count(const Tree *tree) { return tree->left ? count(tree->left) + count(tree->right) + 1 : 1; }

static void drop(Tree *tree) {
    if (tree->left) {
        drop(tree->left);
        drop(tree->right);
    }
    free(tree);
}

int main(void) {
    Tree *large = build(20), *small = build(19);
    long total = 0;
    for (long round = 0; total < 625000000; round++) {
        Tree *tree = build(round % 7 * 2 + 4);
        total += count(tree);
        drop(tree);
    }
    printf("%ld %ld %ld\n", total, count(large), count(small));
}
