"""Give each worker seeds of its own, unless a preloaded module chose them."""
import contextlib
import random
import sys
from typing import Any, Iterator

from .heap import instances

# A seed below this counts as chosen: PyTorch draws 64 bits, and people choose small numbers.
CHOSEN_SEED_LIMIT = 2**32


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    yield
    if getattr(owner, name) is value:
        setattr(owner, name, original)


class Seeds:
    def __init__(self) -> None:
        self.random_was_seeded = False
        self.random_state: Any = None
        self.unseeded: "dict[int, random.Random]" = {}
        self.entropy: "set[int]" = set()
        self.bit_generators: "list[Any]" = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        seed_global, seed, set_state = random.seed, random.Random.seed, random.Random.setstate
        urandom = getattr(random, "_urandom")

        def note_global(a: Any = None, version: int = 2) -> None:
            self.random_was_seeded = a is not None
            seed_global(a, version)

        def note_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            self.unseeded[id(generator)] = generator
            if a is not None:
                del self.unseeded[id(generator)]
            seed(generator, a, version)

        def note_state(generator: random.Random, state: Any) -> None:
            self.unseeded.pop(id(generator), None)
            set_state(generator, state)

        def note_entropy(size: int) -> bytes:
            """NumPy gets a seed from here when it is given none."""
            drawn: bytes = urandom(size)
            self.entropy.add(int.from_bytes(drawn, "big"))
            return drawn

        with replaced(random, "seed", note_global), replaced(random, "_urandom", note_entropy):
            with replaced(random.Random, "seed", note_seed):
                with replaced(random.Random, "setstate", note_state):
                    yield

    def note_imports(self) -> None:
        # The random module reseeds itself at a fork, even if it was seeded.
        if self.random_was_seeded:
            self.random_state = random.getstate()
        kind = getattr(sys.modules.get("numpy.random"), "BitGenerator", None)
        # The search is slow, so skip it if only NumPy's global generator has drawn a seed.
        if kind and len(self.entropy) > 1:
            self.bit_generators = [*filter(self.is_unseeded, instances(kind))]

    def is_unseeded(self, generator: Any) -> bool:
        """Whether the generator still uses a seed that NumPy drew for it.

        A copy of a seeded generator starts with such a seed too, but then takes the other's
        state.
        """
        entropy = getattr(generator._seed_seq, "entropy", None)
        return (
            type(generator).__module__.startswith("numpy.")
            and isinstance(entropy, int) and entropy in self.entropy
            and stream_of(generator) == stream_of(type(generator)(generator._seed_seq))
        )

    def renew(self) -> None:
        if self.random_state:
            random.setstate(self.random_state)
        while self.unseeded:
            random.Random.seed(self.unseeded.popitem()[1])
        for bit_generator in self.bit_generators:
            bit_generator.__init__()
        torch = sys.modules.get("torch")
        if torch and torch.initial_seed() >= CHOSEN_SEED_LIMIT:
            torch.default_generator.seed()
        numpy_random = sys.modules.get("numpy.random")
        if numpy_random and not was_seeded(numpy_random):
            numpy_random.seed()


def stream_of(generator: Any) -> object:
    """Return the part of the state that identifies the seed.

    PCG and Philox have a part that drawing numbers does not change. Other generators
    compare equal only while they are unused.
    """
    state = generator.state["state"]
    return state.get("inc") or bytes(state.get("key", state.get("state")))


def was_seeded(numpy_random: Any) -> bool:
    """numpy.random.seed() drops the sequence that the generator was made from."""
    generator = getattr(numpy_random.mtrand._rand, "_bit_generator", None)
    return getattr(generator, "_seed_seq", "unknown") is None
