"""Give each worker seeds of its own, unless a preloaded module chose them.

A generator can be seeded again, but a number that a module has already drawn would be the same
in all workers. Such a module is a hazard.
"""
import contextlib
import os
import pickle
import random
import sys
from typing import Any, Iterator, NamedTuple

from . import known_modules
from .heap import instances
from .steps import is_within
from .watcher import Hazard, Importers, Watcher, replaced, running_module

# A seed below this counts as chosen: PyTorch draws 64 bits, and people choose small numbers.
CHOSEN_SEED_LIMIT = 2**32
DEED = "draws a random number"


class Generator(NamedTuple):
    """A random.Random that was given no seed. importers is None if it may be used."""

    generator: random.Random
    first_state: Any
    importers: "Importers | None"


class NumpySeed(NamedTuple):
    importers: "Importers | None"
    # RandomState(7) draws a seed too, and then drops it.
    may_be_dropped: bool


class Seeds:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.random_was_seeded = False
        self.random_state: Any = None
        self.unseeded: "dict[int, Generator]" = {}
        self.numpy_seeds: "dict[int, NumpySeed]" = {}
        self.bit_generators: "list[Any]" = []
        self.global_states: "dict[str, object]" = {}
        watcher.samplers.append(self.note_global_states)

    def suspects(self) -> "Importers | None":
        return None if known_modules.may_draw(running_module()) else self.watcher.importers

    def note_draw(self) -> None:
        if self.suspects():
            self.watcher.add_hazard(DEED)

    def note_global_states(self) -> None:
        """Python, NumPy and PyTorch each have a generator that anyone may draw from."""
        states: "dict[str, object]" = {}
        numpy_random, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
        if not self.random_was_seeded:
            states["random"] = random.getstate()
        if hasattr(numpy_random, "get_state") and not was_seeded(numpy_random):
            _, key, position, *_ = getattr(numpy_random, "get_state")()
            states["numpy"] = bytes(key), position
        if torch and "torch" not in self.watcher.importers and is_unseeded_torch(torch):
            states["torch"] = torch.initial_seed(), torch.get_rng_state().view(torch.int64).tolist()
        importers = self.watcher.importers
        if (importers and not known_modules.may_draw(importers[-1])
                and any(self.global_states.get(name, state) != state
                        for name, state in states.items())):
            self.watcher.add_hazard(DEED)
        self.global_states = states

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        seed_global, seed, set_state = random.seed, random.Random.seed, random.Random.setstate
        urandom = os.urandom

        def note_global(a: Any = None, version: int = 2) -> None:
            self.random_was_seeded = a is not None
            seed_global(a, version)

        def note_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, a, version)
            self.unseeded.pop(id(generator), None)
            if a is None and self.watcher.importers:
                # tempfile seeds its generator again in each process, and files.py sees its names.
                is_tempfiles = sys._getframe(2).f_globals.get("__name__") == "tempfile"
                self.unseeded[id(generator)] = Generator(
                    generator, generator.getstate(), None if is_tempfiles else self.suspects())

        def note_state(generator: random.Random, state: Any) -> None:
            self.unseeded.pop(id(generator), None)
            set_state(generator, state)

        def note_bytes(size: int) -> bytes:
            self.note_draw()
            return urandom(size)

        def note_entropy(size: int) -> bytes:
            """SystemRandom and the module secrets draw from here, and NumPy does for a seed."""
            drawn = urandom(size)
            if size == 16 and "numpy.random" in sys.modules and self.watcher.importers:
                caller = sys._getframe(1).f_back
                # NumPy itself draws for its global generator, and as it copies a generator.
                is_numpys = is_within(self.watcher.importers[-1], "numpy") or bool(
                    caller and caller.f_globals.get("__name__") == "numpy.random._pickle")
                self.numpy_seeds[int.from_bytes(drawn, "big")] = NumpySeed(
                    None if is_numpys else self.suspects(),
                    bool(caller and "RandomState" in caller.f_code.co_names))
            else:
                self.note_draw()
            return drawn

        with contextlib.ExitStack() as stack:
            for owner, name, value in [
                    (random, "seed", note_global), (random.Random, "seed", note_seed),
                    (random.Random, "setstate", note_state), (os, "urandom", note_bytes),
                    (random, "_urandom", note_entropy)]:
                stack.enter_context(replaced(owner, name, value))
            yield

    def note_imports(self) -> None:
        # The random module reseeds itself at a fork, even if it was seeded.
        if self.random_was_seeded:
            self.random_state = random.getstate()
        drawers = [each.importers for each in self.unseeded.values()
                   if each.generator.getstate() != each.first_state]
        self.watcher.hazards += [Hazard(importers, DEED)
                                 for importers in drawers + self.find_bit_generators() if importers]

    def find_bit_generators(self) -> "list[Importers | None]":
        """Keep NumPy's generators that have no chosen seed, and return who has drawn from one."""
        kind = getattr(sys.modules.get("numpy.random"), "BitGenerator", None)
        drawers, seeds = [], dict(self.numpy_seeds)
        # The search is slow, so skip it if only NumPy's global generator has drawn a seed.
        has_others = len(seeds) > 1 or any(seed.importers for seed in seeds.values())
        for generator in instances(kind) if kind and has_others else []:
            entropy = getattr(generator._seed_seq, "entropy", None)
            if not (isinstance(entropy, int) and entropy in self.numpy_seeds
                    and type(generator).__module__.startswith("numpy.")):
                continue
            seeds.pop(entropy, None)
            state, first_state = generator.state, type(generator)(generator._seed_seq).state
            if pickle.dumps(state) == pickle.dumps(first_state):
                self.bit_generators.append(generator)
            elif stream_of(state) == stream_of(first_state):
                drawers.append(self.numpy_seeds[entropy].importers)
        return drawers + [seed.importers for seed in seeds.values() if not seed.may_be_dropped]

    def renew(self) -> None:
        if self.random_state:
            random.setstate(self.random_state)
        while self.unseeded:
            random.Random.seed(self.unseeded.popitem()[1].generator)
        for bit_generator in self.bit_generators:
            bit_generator.__init__()
        torch = sys.modules.get("torch")
        if torch and is_unseeded_torch(torch):
            torch.default_generator.seed()
        numpy_random = sys.modules.get("numpy.random")
        if numpy_random and not was_seeded(numpy_random):
            numpy_random.seed()


def stream_of(state: Any) -> object:
    """Return the part of a generator's state that drawing numbers does not change.

    If that differs too, the generator has taken over the state of a seeded one. Only PCG and
    Philox have such a part.
    """
    return state["state"].get("inc") or "Philox" in state["bit_generator"] and bytes(
        state["state"]["key"])


def is_unseeded_torch(torch: Any) -> bool:
    return bool(hasattr(torch, "initial_seed") and torch.initial_seed() >= CHOSEN_SEED_LIMIT)


def was_seeded(numpy_random: Any) -> bool:
    """numpy.random.seed() drops the sequence that the generator was made from."""
    generator = getattr(numpy_random.mtrand._rand, "_bit_generator", None)
    return getattr(generator, "_seed_seq", "unknown") is None
