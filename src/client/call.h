/*
 * How a worker calls its launcher: in frames over an abstract Unix socket. A
 * program with an old librankrun may run under a new launcher, so kinds may be
 * added but never changed. plugins/python/rankrun/_call.py and
 * plugins/python/_rankrun_probe/link.py copy the format and the numbers.
 */
#ifndef RANKRUN_CLIENT_CALL_H
#define RANKRUN_CLIENT_CALL_H

#include <stdint.h>

/* "NAME:WORKER": the socket, and the worker's index under its launcher. */
#define CALL_VARIABLE "RANKRUN_SOCKET"
#define CALL_MAX_BYTES (1 << 20)

enum call_kind {
    CALL_ANSWER = 0,
    CALL_REFUSAL = 1, /* the body is the reason, for the user */

    /* None of these gets an answer. */
    CALL_PROGRESS = 10,
    CALL_STEPS = 11,
    CALL_OFFER_STACKS = 12,
    CALL_PROBE_OFF = 13,
    CALL_JOINED_GROUP = 14, /* the worker trains together with other ranks */
    CALL_WARNING = 15,      /* the body is printed once in the run */

    /* For these two, the answer's number is the value. */
    CALL_RANK = 20,
    CALL_WORLD_SIZE = 21,
    /* These wait for all ranks, and the answer's number is the world size. */
    CALL_BARRIER = 22,
    CALL_ALL_GATHER = 23, /* each value follows its 4-byte big-endian length */
    CALL_BROADCAST = 24,  /* the call's number is the root */

    /*
     * Each worker's nth call with one name gets the same text as its answer,
     * and none waits for the others. The body starts with the name.
     */
    CALL_SHARED_PORT = 25, /* a port that is free on rank 0's host */
    CALL_SHARED_TEXT = 26, /* a NUL and a proposal follow; the first one wins */

    /* The answer is "yes" once the launcher has sent --checkpoint-signal. */
    CALL_CHECKPOINT_IS_DUE = 27,

    /*
     * The body is "RANK WORLD_SIZE", as PyTorch has them. The answer carries a
     * descriptor of the memory in which to record collectives.
     */
    CALL_COLLECTIVE_RECORD = 28,

    /*
     * The body says where the worker is. The answer comes when rankctl debug
     * has attached, and the session lasts until the worker hangs up. A refusal
     * of any of these three ends it too.
     */
    CALL_BREAKPOINT = 29,
    CALL_DEBUG_WRITE = 30, /* the body is shown to the user */
    CALL_DEBUG_READ = 31,  /* the answer is a line that the user has typed */
    /*
     * The worker leaves pdb and runs on. This has no answer. If a worker closes
     * its connection without it, we take its process to have ended.
     */
    CALL_DEBUG_CONTINUE = 32,

    /*
     * From the worker of --check, with no answer. The number is an enum
     * node_fault, and the body is a node's name, a NUL and the reason.
     */
    CALL_BAD_NODE = 33,
};

/* The start of each frame, in host byte order. The body follows it. */
struct call_header {
    uint32_t kind;
    uint32_t worker;
    int64_t number; /* each kind gives it a meaning */
    uint64_t length;
};

/*
 * A blocking connection. The functions below use only libc, and fail with -1
 * and errno.
 */
struct call_connection {
    int fd;
    uint32_t worker;
};

/* Fails with ENOENT if this process is not one of rankrun's workers. */
int call_connect(struct call_connection *line);
int call_send(const struct call_connection *line, uint32_t kind, int64_t number,
              const void *body, uint64_t length);

/* Makes a call that has no answer, or drops it if it would have to wait. */
void call_notify(uint32_t kind);

/* The body ends with an extra NUL, and is the caller's to free. */
int call_receive(const struct call_connection *line, struct call_header *header,
                 char **body);

#endif
