# For libFuzzer.
channels: [conda-forge, nodefaults]
dependencies:
  - compiler-rt_linux-64=19
