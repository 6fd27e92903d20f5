// Counts the ways to place queens on a chess board, by backtracking, and checks the known counts.

#include <stdbool.h>
#include <stdio.h>

struct Board {
  int size;
  int columns[10];
};

static bool is_safe(const struct Board* board, int row, int column) {
  for (int above = 0; above < row; ++above) {
    const int gap = board->columns[above] - column;
    if (gap == 0 || gap == row - above || gap == above - row) return false;
  }
  return true;
}

static long count_from(struct Board* board, int row) {
  if (row == board->size) return 1;
  long count = 0;
  for (int column = 0; column < board->size; ++column) {
    if (!is_safe(board, row, column)) continue;
    board->columns[row] = column;
    count += count_from(board, row + 1);
  }
  return count;
}

int main(void) {
  static const long known[] = {1, 0, 0, 2, 10, 4, 40, 92, 352};
  for (int size = 1; size <= 9; ++size) {
    struct Board board = {.size = size};
    const long count = count_from(&board, 0);
    printf("%d: %ld\n", size, count);
    if (count != known[size - 1]) return 1;
  }
  return 0;
}
