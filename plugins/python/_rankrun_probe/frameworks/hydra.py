"""Make Hydra's ${now:PATTERN} the same on all ranks, so that they get one output folder."""
import os
import sys

from ..link import SHARED_TEXT, ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch(utils: "Any") -> None:
    """Hydra registers its resolver again for each sweep, so we change the clock that it reads."""
    clock: "Any" = utils.datetime

    class SharedTime(clock):  # type: ignore[misc]
        def strftime(self, pattern: str) -> str:
            own: str = super().strftime(pattern)
            # With the script's name, a program that only one rank runs confuses no other.
            script = os.path.basename("".join(sys.argv[:1]))
            return ask(SHARED_TEXT, f"hydra {script} {pattern}\0{own}") or own

    utils.datetime = SharedTime
