# What the extension modules are compiled against, besides the Python that they are for.
channels: [conda-forge, nodefaults]
dependencies:
  - nanobind=2.12.0
