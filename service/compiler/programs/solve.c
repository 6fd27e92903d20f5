// Solves a dense linear system by elimination, and checks the residual.

#include <math.h>
#include <stdio.h>

enum { kSize = 40 };

static double coefficient(int row, int column) {
  return (row * 37 + column * 11) % 23 - 11 + (row == column ? 60.5 : 0);
}

static void eliminate(double rows[kSize][kSize + 1]) {
  for (int k = 0; k < kSize; ++k) {
    int pivot = k;
    for (int row = k + 1; row < kSize; ++row) {
      if (fabs(rows[row][k]) > fabs(rows[pivot][k])) pivot = row;
    }
    for (int column = 0; column <= kSize; ++column) {
      const double kept = rows[k][column];
      rows[k][column] = rows[pivot][column];
      rows[pivot][column] = kept;
    }
    for (int row = k + 1; row < kSize; ++row) {
      const double factor = rows[row][k] / rows[k][k];
      for (int column = k; column <= kSize; ++column) rows[row][column] -= factor * rows[k][column];
    }
  }
}

int main(void) {
  static double rows[kSize][kSize + 1];
  double x[kSize];
  for (int row = 0; row < kSize; ++row) {
    for (int column = 0; column < kSize; ++column) rows[row][column] = coefficient(row, column);
    rows[row][kSize] = row + 1;
  }
  eliminate(rows);
  for (int row = kSize - 1; row >= 0; --row) {
    double sum = rows[row][kSize];
    for (int column = row + 1; column < kSize; ++column) sum -= rows[row][column] * x[column];
    x[row] = sum / rows[row][row];
  }
  double squares = 0;
  for (int row = 0; row < kSize; ++row) {
    double residual = -(row + 1);
    for (int column = 0; column < kSize; ++column) residual += coefficient(row, column) * x[column];
    squares += residual * residual;
  }
  printf("%.6f\n", x[0]);
  return !(sqrt(squares) < 1e-8);
}
