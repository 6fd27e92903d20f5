# CompilerGym, and the newest of each thing that it still runs on.
channels: [conda-forge, nodefaults]
dependencies:
  - gcc_impl_linux-64=10.4.0  # Its gcc service cannot read the options of GCC 12.
  - gym=0.21.0
  - numpy<2
  - pip=24.0  # The last to accept gym's metadata.
  - python=3.10
  - setuptools<80  # Its loop_tool service imports pkg_resources.
  - pip:
      - compiler_gym==0.2.5
      - gymnasium==1.1.1
      - pydantic<2
