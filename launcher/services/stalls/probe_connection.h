/*
 * A Python process that has offered its stack. The other end is stack_dump.py
 * and, once it trains, lookout.py.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_PROBE_CONNECTION_H
#define RANKRUN_LAUNCHER_STALLS_PROBE_CONNECTION_H

#include "launcher/services/worker_api.h"

struct probe_connection;

/* Else the dump is a signal's, which came before the lookout got the lock. */
#define MONITOR_HEADING "Stack (with the lock):"
#define MONITOR_HEADING_IF_SPINNING MONITOR_HEADING " spins"

struct probe_connections {
    struct event_base *base;
    struct probe_connection *list; /* newest first */
    void (*busy)(void *arg);
    void *arg;
};

struct probe_connection {
    struct probe_connections *all;
    int worker;
    pid_t pid;
    bool forked;
    bool has_monitor;
    struct event *readable;

    bool exiting; /* so its lookout falls silent, and its CPU time speaks */
    int64_t cpu_ms, cpu_read_ms;

    /* Since it was last asked for its stack. */
    char *dump; /* or NULL */

    bool asked, signalled;
    bool complete;       /* the lookout's answer, which has an end mark */
    int64_t received_ms; /* 0 for not yet */
    struct probe_connection *prev, *next;
};

void probe_connections_add(struct probe_connections *all,
                           const struct call *offer);
void probe_connections_clear(struct probe_connections *all);

/* Whichever is busy calls back, soon. Returns whether an exiting one is. */
bool probe_connections_ask_if_busy(const struct probe_connections *all);

/* The process that does a worker's training, or NULL. */
struct probe_connection *
probe_connections_find(const struct probe_connections *all, int worker);

/* Through its lookout, which needs the interpreter lock, if it has one. */
void probe_connection_ask(struct probe_connection *probe);

/* Works for any, but may end a sleep or a poll of its main thread early. */
void probe_connection_signal(struct probe_connection *probe);
void probe_connection_reset(struct probe_connection *probe);

/* Valid until it is next heard from. */
const char *probe_connection_dump(const struct probe_connection *probe);

#endif
