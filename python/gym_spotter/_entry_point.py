"""The child process of an entry point in the group gym_spotter.environments."""

import pkgutil
import sys
from typing import NoReturn

from gym_spotter._session import Session


def serve() -> NoReturn:
    """Serves a class. The arguments are `module:Class`, its package's directory, and any flags."""
    value, site = sys.argv[1:3]
    del sys.argv[1:3]
    # The host may have added the directory to its own path as it ran.
    if site not in sys.path:
        sys.path.insert(0, site)
    # An entry point may end with extras in brackets, which only installers read.
    kind = pkgutil.resolve_name(value.partition("[")[0].replace(" ", ""))
    if not (isinstance(kind, type) and issubclass(kind, Session)):
        raise TypeError(f"the entry point {value} is not a subclass of gym_spotter.Session")
    kind.serve()
