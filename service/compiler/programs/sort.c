// Sorts the same numbers three ways, and checks that they agree.

#include <stdio.h>
#include <string.h>

enum { kCount = 2000 };

static void swap(int* a, int* b) {
  int kept = *a;
  *a = *b;
  *b = kept;
}

static void quick_sort(int* values, int count) {
  while (count > 1) {
    int below = 0;
    swap(&values[count / 2], &values[count - 1]);
    for (int i = 0; i < count - 1; ++i) {
      if (values[i] < values[count - 1]) swap(&values[i], &values[below++]);
    }
    swap(&values[below], &values[count - 1]);
    quick_sort(values, below);
    values += below + 1;
    count -= below + 1;
  }
}

static void sift(int* values, int root, int count) {
  for (int child; (child = 2 * root + 1) < count; root = child) {
    if (child + 1 < count && values[child + 1] > values[child]) ++child;
    if (values[root] >= values[child]) return;
    swap(&values[root], &values[child]);
  }
}

static void heap_sort(int* values, int count) {
  for (int root = count / 2; root-- > 0;) sift(values, root, count);
  while (count-- > 1) {
    swap(&values[0], &values[count]);
    sift(values, 0, count);
  }
}

static void insertion_sort(int* values, int count) {
  for (int i = 1; i < count; ++i) {
    for (int j = i; j > 0 && values[j - 1] > values[j]; --j) swap(&values[j - 1], &values[j]);
  }
}

int main(void) {
  static int lists[3][kCount];
  unsigned state = 1;
  for (int i = 0; i < kCount; ++i) {
    state = state * 1664525u + 1013904223u;
    lists[0][i] = lists[1][i] = lists[2][i] = (int)(state >> 16);
  }
  quick_sort(lists[0], kCount);
  heap_sort(lists[1], kCount);
  insertion_sort(lists[2], kCount);
  printf("median %d\n", lists[0][kCount / 2]);
  return memcmp(lists[0], lists[1], sizeof lists[0]) || memcmp(lists[0], lists[2], sizeof lists[0]);
}
