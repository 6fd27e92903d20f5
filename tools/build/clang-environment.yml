# Clang, for the sanitizers, the fuzzer and the linters. Users do not download it.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-22=22.1.0
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - lld=22.1.0
  - llvm-openmp=22.1.0  # For omp.h.
