"""Write collectives into memory that the launcher owns.

That memory outlives this process, and the launcher reads it without the interpreter lock.
launcher/services/stalls/collective_record.c has the same layout, and describes it.
"""
import mmap
import os
import struct
from binascii import crc32

from ..link import COLLECTIVE_RECORD, ask_for_descriptor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .calls import Call, Site

WORD_BYTES, SLOT_BYTES = 8, 256
MAX_GROUPS, RING_SLOTS = 256, 16384
RING_OFFSET = SLOT_BYTES * (1 + MAX_GROUPS)
RECORD_BYTES = RING_OFFSET + SLOT_BYTES * RING_SLOTS
# These are the words of the header.
CALLS, GROUPS, DESTROYED_GROUPS = range(3)
GROUP = struct.Struct("=QQII64s168s")
SIGNATURE, PEER = struct.Struct("=I"), struct.Struct("=i")
DESCRIPTION = struct.Struct("=4sIHH64s40s62s62s")
write_entry = struct.Struct(f"=QQ{DESCRIPTION.size}s").pack_into
HASH_MASK = (1 << 40) - 1
POINT_TO_POINT, MAY_RETURN_EARLY, BLOCKS = 1, 2, 3
HAS_HOOK, HAS_WATCHDOG = 1, 2


def encode(text: str) -> bytes:
    return text.encode(errors="replace")


class Record:
    def __init__(self, rank: int, world_size: int) -> None:
        """Raises OSError if the launcher has given this process another rank or world."""
        fd = ask_for_descriptor(COLLECTIVE_RECORD, f"{rank} {world_size}")
        try:
            self.map(mmap.mmap(fd, RECORD_BYTES))
        finally:
            os.close(fd)
        self.place = rank, world_size
        self.calls = 0
        # What a forked child calls must not pass for this rank's.
        os.register_at_fork(
            after_in_child=lambda: self.map(mmap.mmap(-1, RECORD_BYTES, mmap.MAP_PRIVATE)))

    def map(self, memory: mmap.mmap) -> None:
        self.memory = memory
        self.words = memoryview(memory).cast("Q")

    def add_group(self, key: str, label: str, size: int, flags: int) -> "Sequence | None":
        index = self.words[GROUPS]
        if index == MAX_GROUPS:
            return None
        GROUP.pack_into(self.memory, SLOT_BYTES * (1 + index), 0, 0, size, flags, encode(key),
                        encode(label))
        self.words[GROUPS] = index + 1
        return Sequence(self, index)

    def mark_groups_destroyed(self) -> None:
        self.words[DESTROYED_GROUPS] = self.words[GROUPS]


class Sequence:
    """This rank's collectives in one group.

    The hash is a sum over them, so that the launcher gets that of any range by a subtraction.
    """

    def __init__(self, record: Record, index: int) -> None:
        self.record = record
        self.index = index
        self.count_word = (1 + index) * SLOT_BYTES // WORD_BYTES
        self.count = self.hash = 0

    def describe(self, call: "Call", site: "Site", kind: int) -> "tuple[int, bytes]":
        """Return the arguments for add, which the caller may keep for the next such call."""
        signature = 0 if kind == POINT_TO_POINT else crc32(encode(call.compared)) | 1
        signature_or_peer = SIGNATURE.pack(signature) if signature else PEER.pack(call.peer)
        return signature, DESCRIPTION.pack(
            signature_or_peer, crc32(encode(site.location + site.caller)),
            self.index, kind, encode(call.shown), encode(site.within),
            encode(site.location)[-62:], encode(site.caller)[-62:])

    def add(self, signature: int, description: bytes) -> None:
        """A send or a receive has no number, since the other ranks of the group lack it."""
        record, number = self.record, 0
        if signature:
            self.count = number = self.count + 1
            self.hash = (self.hash + hash((number, signature))) & HASH_MASK
        slot = record.calls % RING_SLOTS
        record.calls += 1
        write_entry(record.memory, RING_OFFSET + slot * SLOT_BYTES, number, self.hash, description)
        words = record.words
        words[CALLS] = record.calls
        words[self.count_word] = self.count

    def start_after(self, number: int) -> None:
        """Give up on the collectives up to this one, which cannot be known."""
        self.count, self.hash = number, 0
        self.record.words[self.count_word + 1] = number
