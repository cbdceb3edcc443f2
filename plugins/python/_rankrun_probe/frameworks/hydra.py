"""Make Hydra's ${now:PATTERN} the same on all ranks, so that they get one output folder."""
import re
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
            # The name holds the command, so that a program which only one rank runs confuses no
            # other. We leave out its numbers, since an argument may hold the rank.
            command = re.sub(r"\d", "", " ".join(sys.argv))[:500]
            return ask(SHARED_TEXT, f"hydra {pattern} {command}\0{own}") or own

    utils.datetime = SharedTime
