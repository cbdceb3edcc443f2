"""What the preloader does, in order: imports, and the script's own changes between them."""
from typing import NamedTuple, Optional, Sequence

IMPORT, SET_VARIABLE, HIDE_VARIABLE, ADD_TO_PATH = "import", "set", "hide", "path"


class Step(NamedTuple):
    """One step, which can be passed on as JSON.

    IMPORT imports the module `name`, and takes the `items` from it.
    SET_VARIABLE gives the variable `name` the `value`, or unsets it for None.
    HIDE_VARIABLE says that the script gives the variable `name` a value that we cannot know.
    ADD_TO_PATH puts the folder `name` on sys.path: at the front if `is_first`, or else at the end.
    """

    kind: str
    name: str
    value: Optional[str] = None
    items: Sequence[str] = ()
    is_first: bool = False
    is_named_by_user: bool = False


def is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(package + ".")
