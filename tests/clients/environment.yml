# Today's Python, with what users have beside gym-spotter.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.13
  - pytorch-cpu=2.14.1
  - pip:
      - grpcio
      - protobuf
      - psutil
      - pytest
      - ray[rllib]==2.61.0
      - stable-baselines3==2.9.2
