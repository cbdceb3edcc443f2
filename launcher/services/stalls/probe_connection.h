/*
 * A connection from the probe in a Python process, through which we ask for its
 * stack. The other end is stack_dump.py and, once the process has a process
 * group or trains, the monitor thread of activity_monitor.py.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_PROBE_CONNECTION_H
#define RANKRUN_LAUNCHER_STALLS_PROBE_CONNECTION_H

#include "launcher/services/worker_api.h"

struct probe_connection;

/*
 * The monitor's dump starts with this. A dump without it was made by the signal
 * handler, before the monitor got the interpreter lock.
 */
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

    bool exiting;    /* its monitor is silent, so we watch its CPU time */
    bool has_failed; /* it is exiting with an exception or an error code */
    int64_t cpu_ms, cpu_read_ms;

    /*
     * Before its first step, the monitor answers each question with whether the
     * process has only waited for other ranks since the one before.
     */
    bool has_only_waited; /* the last question has got that answer */
    bool has_moved;       /* some question has got the other */

    /* These describe the answer to the last request for a stack. */
    char *dump; /* or NULL */

    bool asked, signalled;
    bool complete;       /* the monitor's end mark has come */
    int64_t received_ms; /* 0 for not yet */
    struct probe_connection *prev, *next;
};

void probe_connections_add(struct probe_connections *all,
                           const struct api_call *offer);
void probe_connections_clear(struct probe_connections *all);

/*
 * Asks each monitor whether its process is busy. Those that are cause a call of
 * busy, soon after. Returns whether a process that is exiting is busy.
 */
bool probe_connections_ask_if_busy(const struct probe_connections *all);

/*
 * Whether a worker has done nothing but wait for other ranks since the last
 * call, and has answered the last question.
 */
bool probe_connections_take_only_waited(const struct probe_connections *all,
                                        int worker);

/* Returns the process that does a worker's training, or NULL. */
struct probe_connection *
probe_connections_find(const struct probe_connections *all, int worker);

/*
 * Asks the monitor for the stack, if the process has one. The monitor can
 * answer only when it gets the interpreter lock.
 */
void probe_connection_ask(struct probe_connection *probe);

/*
 * Gets the stack by a signal. That needs no monitor, but may end a sleep or a
 * poll of the main thread early.
 */
void probe_connection_signal(struct probe_connection *probe);
void probe_connection_reset(struct probe_connection *probe);

/* The result is valid until more bytes arrive. */
const char *probe_connection_dump(const struct probe_connection *probe);

#endif
