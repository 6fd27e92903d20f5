# What the Python tests run on. Bazel installs it when they are first built.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.12
  - pip:
      - absl-py
      - ale-py
      - gymnasium[mujoco]==1.4.0
      - ipykernel==7.4.0
      - matplotlib
      - nbclient==0.11.0
      - networkx
      - numpy==2.4.6
      - protobuf
      - pydantic
      - pygame-ce
      - pytest
      - requests
