"""A service that judges generated kernels. Its action is source code, and its reward is speed."""

import sys
from typing import Any, ClassVar

import kernels

import gym_spotter as spotter
from gym_spotter.spaces import Text

TIMEOUT = 0.5
MEMORY_LIMIT = 128 << 20
# On a GPU, the driver and its compiler count towards the limit, and a kernel's own memory does not.
MEMORY_LIMIT_ON_GPU = 4 << 30
# The verdict for each cause of an error that a candidate can bring about.
FAILURES = {
    **dict.fromkeys(
        ["CRASHED", "EXITED", "KILLED", "CHECK_FAILED", "CUDA_FAILED", "PROTOCOL"], "crashes"
    ),
    "TIMED_OUT": "hangs",
    "OUT_OF_MEMORY": "exhausts memory",
}


class Judge(spotter.Session):
    action_spaces: ClassVar = {"source": Text()}
    observation_spaces: ClassVar = {"language": Text()}
    default_observation = "language"
    independent_steps = True

    def start(self) -> None:
        # Making a context must not count towards a candidate's timeout.
        if self.on_cuda:
            kernels.open_gpu()

    def observe(self, name: str) -> str:
        return "PTX" if self.on_cuda else "C"

    def apply(self, source: str) -> spotter.ActionResult:
        try:
            info = kernels.judge(source, self.seed, self.on_cuda, self.working_dir)
        except kernels.CudaError as error:
            # A fault on the GPU spoils the process's context.
            raise spotter.ReplaceService(str(error)) from None
        return spotter.ActionResult(
            reward=kernels.SIZE / info["seconds"] / 1e9 if "seconds" in info else 0.0,
            info=info,
            # Code on the CPU may have written anywhere, so each candidate gets a new process.
            replace_service=not self.on_cuda,
        )


def make(**options: Any) -> spotter.Env:
    defaults: dict[str, Any] = {"command": [sys.executable, __file__], "memory_limit": MEMORY_LIMIT}
    env = spotter.make(**defaults | options)
    if env.placement.device == "CUDA" and "memory_limit" not in options:
        env.close()
        return make(**options, memory_limit=MEMORY_LIMIT_ON_GPU)
    env.reset()
    return env


def verdict(env: spotter.Env, source: str, timeout: float = TIMEOUT) -> dict[str, Any]:
    """Judges one candidate. The timeout covers its compilation too."""
    try:
        info = env.step(source, timeout=timeout)[4]
    except spotter.ServiceError as error:
        # A new service that fails as it starts is not this candidate's fault.
        if error.method != "Step" or error.cause not in FAILURES:
            raise
        return {"verdict": FAILURES[error.cause], "message": error.summary}
    return {key: info[key] for key in ("verdict", "seconds", "message") if key in info}


if __name__ == "__main__":
    Judge.serve(template=True)
