/*
 * Plays an input as a conversation. Each line has a peer's digit, a verb, and
 * the rest, in which \xNN is a byte:
 *
 *   0> rest   sends it as a message, in the protocol's framing
 *   0= rest   sends it as it is
 *   0.        hangs up; the peer's next line opens a new connection
 *   0+ 500    lets that many milliseconds pass
 */
#ifndef RANKRUN_TESTS_FUZZ_SCRIPT_H
#define RANKRUN_TESTS_FUZZ_SCRIPT_H

#include <stdio.h>

#include "tests/fuzz/fuzz.h"

#define SCRIPT_PEERS 4

struct script_handlers {
    /* Returns the peer's end of a new connection, or -1. */
    int (*connect)(int peer);
    void (*frame)(FILE *out, int peer, const char *rest, size_t size);
    /* This handles any other verb, and may be NULL. */
    void (*act)(int peer, char verb, const char *rest, size_t size);
};

/* This needs fake_system's loop. All peers have hung up when it returns. */
void script_play(const char *input, size_t size,
                 const struct script_handlers *handlers);

/* Returns one end of a non-blocking pair, and stores the other. */
int script_socket_pair(int *other);

/* The control protocol's framing. */
void script_frame_message(FILE *out, int peer, const char *rest, size_t size);

#endif
