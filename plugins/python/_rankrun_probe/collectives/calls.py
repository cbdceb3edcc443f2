"""Say what a collective is, which of that all ranks must share, and where it was called."""
import math
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

    # A frame's file, line and function.
    Frame = tuple[str, int, str]

# src/postmortem/frames.c has the same idea of what is not the user's own code.
LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3.",
                   "/_rankrun_probe/", "/torchinductor_")
DECORATORS = ("wrapper", "wrapped", "inner", "decorate_context", "compile_wrapper")
# Only the output's size is the same on all ranks for these, and only the input's for the others.
SIZED_BY_OUTPUT = ("all_gather", "scatter", "recv")
ROOTED = ("broadcast", "reduce", "gather", "scatter")


class IsLibrary(dict):  # type: ignore[type-arg]
    """Maps a file's path to whether it belongs to a library. This is faster than a call."""

    def __missing__(self, file: str) -> bool:
        self[file] = found = file.startswith("<") or any(map(file.__contains__, LIBRARY_FOLDERS))
        return found


IS_LIBRARY = IsLibrary()


class Call:
    """`compared` leaves out whatever may rightly differ, and `shown` is for the user.

    Sizes are compared as numbers of elements, since one rank may well pass a flat view of what
    another passes in its shape. In all_to_all, each rank has sizes of its own.
    """

    def __init__(
        self, operation: str, dtype: str, inputs: "Sequence[Sequence[int]]",
        outputs: "Sequence[Sequence[int]]", root: int = -1,
    ) -> None:
        sized = outputs if operation in SIZED_BY_OUTPUT else inputs
        self.elements = sum(map(math.prod, sized))
        has_root = operation in ROOTED and root >= 0
        self.peer = root if operation in ("send", "recv") else -1
        self.compared = operation
        if self.elements and operation != "all_to_all":
            self.compared += f" {dtype} {self.elements} {root if has_root else ''}"

        shapes = inputs if operation == "all_gather" else sized
        arguments = [f"{dtype}[{','.join(map(str, shape))}]" for shape in shapes[:1]]
        if len(shapes) > 1:
            arguments = [f"{len(shapes)} tensors, {dtype}[{sum(map(math.prod, shapes))}] in all"]
        if has_root:
            arguments.append(f"root {root}")
        elif self.peer >= 0:
            arguments.append(f"peer {self.peer}")
        self.shown = f"{operation}({', '.join(arguments)})"


class Site:
    """The script's line, its caller's, and the library's function that the line has called."""

    def __init__(self, operation: str, frames: "Sequence[Frame]") -> None:
        """The frames are innermost first."""
        self.location = self.caller = self.within = ""
        own = [index for index, frame in enumerate(frames) if not IS_LIBRARY[frame[0]]]
        # The whole program may be an installed package.
        own = own or [index for index, frame in enumerate(frames) if "/torch/" not in frame[0]]
        if not own:
            return
        self.location = self.name_line(frames[own[0]])
        if own[1:2] == [own[0] + 1]:
            self.caller = self.name_line(frames[own[1]])
        for _, _, function in reversed(frames[:own[0]]):
            owner, _, name = function.rpartition(".")
            name = owner if name == "__init__" else name
            if name[:1].isalpha() and name not in DECORATORS:
                self.within = "" if name == operation else name
                break

    @staticmethod
    def name_line(frame: "Frame") -> str:
        return f"{os.path.basename(frame[0])}:{frame[1]}"
