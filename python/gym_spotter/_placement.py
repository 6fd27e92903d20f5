from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Placement:
    """Where a service runs. The device of one that Spotter did not start is UNKNOWN."""

    device: Literal["CPU", "CUDA", "UNKNOWN"] = "UNKNOWN"
    fallback_reason: str = ""
    """Why `device="auto"` chose the CPU. Empty if nothing fell back."""
    driver_hidden: bool = False
    """The service runs with libcuda made unloadable."""
    gpus: tuple[str, ...] = ()
    """The UUIDs of the GPUs that the service can see."""
    threads: int = 0
    display: str = ""
    software_display: bool = False
    """The display is a private Xvfb."""
    pinned_cpus: tuple[int, ...] = ()

    def __str__(self) -> str:
        if self.device == "UNKNOWN":
            return "chosen by whoever started the service"
        text = ", ".join([self.device, *self.gpus, f"{self.threads} thread"])
        text += "" if self.threads == 1 else "s"
        return f"{text}, because {self.fallback_reason}" if self.fallback_reason else text


def placement_from(message: dict[str, Any]) -> Placement:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in message.items()
    }
    return Placement(**fields)
