# The Python that CI installs the wheel with.
# The plain build is for this version too, so the wheel reuses that build's extension modules.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
