/* Why an attempt ended badly, and which of two reasons to believe. */
#ifndef RANKRUN_WIRE_CAUSE_H
#define RANKRUN_WIRE_CAUSE_H

#include <stdbool.h>
#include <stdint.h>

#include "src/postmortem/postmortem.h"

/* These numbers go over the wire: add to the end only. */
enum cause_kind {
    CAUSE_NONE,
    CAUSE_EXIT,
    CAUSE_SIGNAL,
    CAUSE_OOM,
    CAUSE_NODE_LOST,
    CAUSE_JOIN_TIMEOUT,
    CAUSE_REFUSED,
    CAUSE_HANG,
    CAUSE_MISMATCH,
    CAUSE_UNHEALTHY,
    CAUSE_KIND_COUNT,
};

enum blame {
    BLAME_STOPPED_BY_US, /* the worker ended after we told it to stop */
    BLAME_PEER_ERROR,    /* the error only says that a peer went away */
    BLAME_ROOT_CAUSE,
};

#define NO_RANK (-1)

/* Why a node is lost, whichever side finds its port closed. */
#define LAUNCHER_EXITED "its launcher has exited or was killed"

/* A string that is not known is NULL. */
struct cause {
    int kind;
    int blame;
    /*
     * Clocks differ between nodes, and between the parts of a launcher. So a
     * cause is handed over with age_ms, from which the receiver works out
     * at_ms on its own clock.
     */
    int64_t at_ms;
    int64_t age_ms;
    int exit_code;
    int signal;
    int rank;
    int local_rank;
    bool final;         /* another attempt would not help */
    bool node_is_unfit; /* it is final for this node, but another might work */
    const char *node;
    const char *message;
    const char *file;
    int line;
    const char *traceback;
    bool traceback_is_shown; /* by Python itself, so it is only logged */
    bool is_exception;       /* the message is "Type: text" */
    int in_collective;       /* an enum collective_failure */
    /*
     * How many ranks have raised this same exception: in a member's state among
     * its own, and from the coordinator among all world_size of them.
     */
    int failed_ranks;
    int world_size;
    /* The coordinator adds what the health checks say of the blamed node. */
    const char *finding;
    bool has_hardware_finding;
    const char *program_xid;
};

/* Makes a cause that blames no rank and exits 125. It borrows the strings. */
struct cause cause_of_run(enum cause_kind kind, const char *node,
                          const char *message, int64_t at_ms);

/* Workers that a stop kept from starting must not count as a success. */
struct cause cause_of_early_stop(const char *node, int signal, int64_t at_ms);

/*
 * Copies the candidate over kept, which owns its strings, if its blame is
 * higher, or is equal and it happened earlier. Returns whether it did.
 */
bool cause_keep_better(struct cause *kept, const struct cause *candidate);
void cause_clear(struct cause *kept);

/*
 * Returns a number that is equal for exceptions of one type from one line, and
 * 0 for a cause that is not a worker's own exception. The text is left out,
 * since it often holds the rank.
 */
unsigned cause_error_id(const struct cause *cause);

/* Whether more than half of the ranks have raised this exception. */
bool cause_is_on_most_ranks(const struct cause *cause);

/* Whether the rank may have failed only because it waited for another. */
bool cause_may_have_waited(const struct cause *cause);

/*
 * How long the other workers may go on after this failure, at most, so that the
 * coordinator can learn more about it. A stop would destroy the evidence.
 */
int64_t cause_longest_grace_ms(const struct cause *cause);

/* Whether the cause's rank is one that has exited, and not one that hangs. */
bool cause_is_worker_exit(const struct cause *cause);

/* Whether the same job could have gone on with other nodes. */
bool cause_blames_nodes(const struct cause *cause);

/* As in the report: exit, signal, node_lost and so on. */
const char *cause_kind_name(enum cause_kind kind);

/* "rank 5 (node2, local rank 1) failed first: exit 1" */
char *cause_headline(const struct cause *cause);

/* The last part of that: "exit 1". */
char *cause_ending(const struct cause *cause);

#endif
