# The Python that CI installs the wheel with. Its wheel reuses the extension modules of the plain build.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
