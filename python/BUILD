# The Python package. tools/wheel packs it.

exports_files([
    "environment.yml",
    "gym_spotter_command.py",
])
