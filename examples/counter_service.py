"""A whole service: reach 100 from 1, by adding one and doubling."""

from typing import ClassVar

import gym_spotter as spotter
from gym_spotter.spaces import NamedDiscrete, Scalar


class Counter(spotter.Session):
    action_spaces: ClassVar = {"default": NamedDiscrete(["add", "double"])}
    observation_spaces: ClassVar = {"distance": Scalar(int, low=0)}

    def start(self) -> None:
        self.value = 1

    def apply(self, action: str) -> spotter.ActionResult:
        self.value += 1 if action == "add" else self.value
        return spotter.ActionResult(end_of_session=self.value >= 100)

    def observe(self, name: str) -> int:
        return abs(100 - self.value)

    # Optional. With it, every recovery from a crash can be verified.
    def state_digest(self) -> str:
        return str(self.value)


if __name__ == "__main__":
    Counter.serve()
