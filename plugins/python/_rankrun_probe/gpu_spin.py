"""Tell many short waits for the GPU from one that never ends.

Both spin in C on one line of the script, so they look alike in its stack and its CPU time.
But only the short ones return to the interpreter, which then runs its pending calls. We add
a pending call that posts a semaphore. It is a C function, since one in Python could receive
the script's KeyboardInterrupt.
"""
import ctypes
import time

SEMAPHORE_BYTES = 64
MIN_SPIN_SECONDS = 0.05


class SpinDetector:
    def __init__(self, cpu_clock: int) -> None:
        self.cpu_clock = cpu_clock
        self.asked_at: "float | None" = None
        self.c = ctypes.PyDLL(None)
        self.c.malloc.restype = ctypes.c_void_p
        # The semaphore is never freed, since the call may still be pending when Python exits.
        self.answer = ctypes.c_void_p(self.c.malloc(ctypes.c_size_t(SEMAPHORE_BYTES)))
        self.c.sem_init(self.answer, 0, 0)

    def has_run_python(self) -> bool:
        """Whether the main thread has run Python code since the last call."""
        answered: bool = self.c.sem_trywait(self.answer) == 0
        if answered or self.asked_at is None:
            asked = self.c.Py_AddPendingCall(self.c.sem_post, self.answer) == 0
            self.asked_at = time.clock_gettime(self.cpu_clock) if asked else None
        return answered

    def spins_in_one_call(self) -> bool:
        answers = ctypes.c_int()
        self.c.sem_getvalue(self.answer, ctypes.byref(answers))
        return (self.asked_at is not None and answers.value == 0
                and time.clock_gettime(self.cpu_clock) - self.asked_at >= MIN_SPIN_SECONDS)
