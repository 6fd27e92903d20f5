// Fills a balanced search tree on the heap, and checks its order and its height.

#include <stdio.h>
#include <stdlib.h>

struct Node {
  struct Node* child[2];
  int key;
  int height;
};

static int height(const struct Node* node) { return node ? node->height : 0; }

static struct Node* measure(struct Node* node) {
  const int left = height(node->child[0]);
  const int right = height(node->child[1]);
  node->height = 1 + (left > right ? left : right);
  return node;
}

static struct Node* lift(struct Node* node, int side) {
  struct Node* top = node->child[side];
  node->child[side] = top->child[!side];
  top->child[!side] = measure(node);
  return measure(top);
}

static struct Node* insert(struct Node* node, int key) {
  if (!node) {
    if (!(node = calloc(1, sizeof *node))) abort();
    node->key = key;
  }
  if (key == node->key) return measure(node);
  const int side = key > node->key;
  struct Node* below = node->child[side] = insert(node->child[side], key);
  if (height(below) - height(node->child[!side]) < 2) return measure(node);
  if (height(below->child[!side]) > height(below->child[side]))
    node->child[side] = lift(below, !side);
  return lift(node, side);
}

static void drain(struct Node* node, void (*visit)(int key, int* next), int* next) {
  if (!node) return;
  drain(node->child[0], visit, next);
  visit(node->key, next);
  drain(node->child[1], visit, next);
  free(node);
}

static void expect_next(int key, int* next) {
  if (key == *next) ++*next;
}

int main(void) {
  enum { kKeys = 10007 };
  struct Node* root = NULL;
  for (int i = 0; i < 2 * kKeys; ++i) root = insert(root, i * 7919 % kKeys);
  const int levels = height(root);
  int next = 0;
  drain(root, expect_next, &next);
  printf("%d keys in %d levels\n", next, levels);
  return next != kKeys || levels > 19;
}
