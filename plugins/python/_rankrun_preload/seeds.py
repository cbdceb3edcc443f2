"""Give each worker seeds of its own, unless a preloaded module chose them."""
import contextlib
import random
import sys
from typing import Any, Iterator

# PyTorch draws 64 bits for itself; people choose small numbers.
CHOSEN_SEED_LIMIT = 2**32


class Seeds:
    def __init__(self) -> None:
        self.random_state: Any = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """The random module reseeds itself at a fork, even if it was seeded."""
        seed, chosen = random.seed, []

        def note(a: Any = None, version: int = 2) -> None:
            chosen.append(a is not None)
            seed(a, version)

        setattr(random, "seed", note)
        yield
        setattr(random, "seed", seed)
        if chosen and chosen[-1]:
            self.random_state = random.getstate()

    def renew(self) -> None:
        if self.random_state:
            random.setstate(self.random_state)
        torch = sys.modules.get("torch")
        if torch and torch.initial_seed() >= CHOSEN_SEED_LIMIT:
            torch.default_generator.seed()
        numpy_random = sys.modules.get("numpy.random")
        if numpy_random and not was_seeded(numpy_random):
            numpy_random.seed()


def was_seeded(numpy_random: Any) -> bool:
    """numpy.random.seed() drops the sequence that the generator was made from."""
    generator = getattr(numpy_random.mtrand._rand, "_bit_generator", None)
    return getattr(generator, "_seed_seq", "unknown") is None
