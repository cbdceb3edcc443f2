/*
 * A Python process that has offered its stack. The other end is stack_dump.py
 * and, once it trains, lookout.py.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_PROBE_CONNECTION_H
#define RANKRUN_LAUNCHER_STALLS_PROBE_CONNECTION_H

#include "launcher/services/worker_api.h"

struct informant;

/* Else the dump is a signal's, which came before the lookout got the lock. */
#define LOOKOUT_HEADING "Stack (with the lock):"
#define LOOKOUT_HEADING_IF_SPINNING LOOKOUT_HEADING " spins"

struct informants {
    struct event_base *base;
    struct informant *list; /* newest first */
    void (*busy)(void *arg);
    void *arg;
};

struct informant {
    struct informants *all;
    int worker;
    pid_t pid;
    bool forked;
    bool has_lookout;
    struct event *readable;

    bool exiting; /* so its lookout falls silent, and its CPU time speaks */
    int64_t cpu_ms, gauged_ms;

    /* Since it was last asked for its stack. */
    char *dump; /* or NULL */

    bool asked, signalled;
    bool whole;       /* the lookout's answer, which has an end mark */
    int64_t heard_ms; /* 0 for not yet */
    struct informant *prev, *next;
};

void informants_add(struct informants *all, const struct call *offer);
void informants_clear(struct informants *all);

/* Whichever is busy calls back, soon. Returns whether an exiting one is. */
bool informants_ask_if_busy(const struct informants *all);

/* The process that does a worker's training, or NULL. */
struct informant *informants_find(const struct informants *all, int worker);

/* Through its lookout, which needs the interpreter lock, if it has one. */
void informant_ask(struct informant *informant);

/* Works for any, but may end a sleep or a poll of its main thread early. */
void informant_signal(struct informant *informant);
void informant_forget(struct informant *informant);

/* Valid until it is next heard from. */
const char *informant_dump(const struct informant *informant);

#endif
