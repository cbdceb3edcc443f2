"""Read from /proc how much a worker and its child processes compute, read and write."""
import io
import os

# Less than this much CPU time or data does not count as work.
MIN_CPU_SHARE = 0.05
MIN_BYTES = 256 << 10


def read_proc_file(path: str) -> bytes:
    """Return a file's bytes, or none if its process or thread has ended."""
    try:
        # We avoid the built-in open(), since scripts mock it.
        with io.FileIO(path) as file:
            return file.readall()
    except OSError:
        return b""


def read_fields(path: str) -> "list[bytes]":
    """Return a file's words after any program name."""
    return read_proc_file(path).rpartition(b")")[2].split()


def bytes_read_and_written(pid: "int | str" = "self") -> "tuple[int, int]":
    fields = read_fields(f"/proc/{pid}/io")
    return (int(fields[1]), int(fields[3])) if fields else (0, 0)


def list_descendants(pid: int) -> "list[int]":
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    children = [int(child) for thread in threads
                for child in read_fields(f"/proc/{pid}/task/{thread}/children")]
    return children + [each for child in children for each in list_descendants(child)]


class ChildActivity:
    def __init__(self) -> None:
        self.pids: "list[int]" = []
        self.cpu_seconds = 0.0
        self.bytes_moved = 0

    def has_moved(self, elapsed: float) -> bool:
        """Bytes add up over several calls, so that a slow download counts too."""
        pids = list_descendants(os.getpid())
        # These four fields are the CPU time of a process and of the children that it has reaped.
        ticks = sum(int(field) for pid in pids
                    for field in read_fields(f"/proc/{pid}/stat")[11:15])
        cpu_seconds = ticks / os.sysconf("SC_CLK_TCK")
        bytes_moved = sum(sum(bytes_read_and_written(pid)) for pid in pids)
        has_moved = (pids != self.pids or bytes_moved - self.bytes_moved >= MIN_BYTES
                     or cpu_seconds - self.cpu_seconds >= MIN_CPU_SHARE * elapsed)
        self.pids, self.cpu_seconds = pids, cpu_seconds
        if has_moved:
            self.bytes_moved = bytes_moved
        return has_moved
