import json
from collections.abc import Iterator, Mapping
from typing import Any

from gym_spotter import _core, _html


class HostReport(Mapping[str, Any]):
    """A report that prints as `spotter doctor` does, with the keys of `spotter doctor --json`."""

    # A report from an older pickle has no rows.
    _rows: "_core.Rows" = ()

    def __init__(self, document: str, text: str, rows: "_core.Rows" = ()) -> None:
        self._fields: dict[str, Any] = json.loads(document)
        self._text, self._rows = text, rows

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def _repr_html_(self) -> str:
        return _html.card("This machine", self._rows or [("", self._text)])


def doctor(*, test_gpu: bool = False) -> HostReport:
    """Reports what this machine offers, and what is wrong with it.

    With `test_gpu`, it tests the CUDA path instead. Each of the report's `checks` has a `result`.
    """
    return HostReport(*(_core.test_gpu() if test_gpu else _core.doctor()))
