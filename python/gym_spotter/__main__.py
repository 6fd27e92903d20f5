"""`python -m gym_spotter` is the `spotter` command, for when the command is not on PATH."""

from gym_spotter_command import main

main()
