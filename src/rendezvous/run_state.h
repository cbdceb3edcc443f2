/* What the coordinator's three parts share. */
#ifndef RENDEZVOUS_RUN_STATE_H
#define RENDEZVOUS_RUN_STATE_H

#include "rendezvous/roster.h"
#include "rendezvous/run.h"

struct run {
    struct run_effects effects;
    struct roster roster;
    enum phase phase;
    int64_t now_ms; /* of the event at hand */
    int64_t due_ms;

    /* While joining. */
    int64_t last_call_due_ms;
    int64_t reminder_due_ms;
    int64_t reminder_gap_ms;
    bool rebuilding; /* its members ran under a coordinator that is gone */
    bool scripts_differ;

    int attempt;
    int max_restarts;
    int store_port;
    int control_port;
    int idle_seats, stopped_seats;
    int stopped_workers;
    struct cause cause;      /* the best explanation of this attempt so far */
    struct cause last_cause; /* of the attempt before */
    int64_t collateral_due_ms;
    int64_t impatience_due_ms;
    int signal;
    char *signal_node;
    bool no_restart;
};

/* run.c: attempts and the verdict. */
void run_wake_at(struct run *run, int64_t due_ms);
void run_notify(struct run *run, bool warning, const char *format, ...)
    PRINTF_LIKE(3);
void run_enter(struct run *run, enum phase phase);
void run_send_order(struct run *run, const struct seat *seat);
void run_fail(struct run *run, const struct cause *cause);
void run_settle_seat(struct run *run, struct seat *seat, bool stopped);
void run_forget_attempt(struct run *run);
bool run_may_restart(const struct run *run);
void run_advance(struct run *run);

/* joining.c: until ranks are handed out. */
struct seat *joining_admit(struct run *run, void *link,
                           const struct join *join);
void joining_leave(struct run *run, struct seat *seat);
void joining_tick(struct run *run);

/* liveness.c: members that are silent or disconnected. */
void liveness_heard(struct run *run, struct seat *seat);
void liveness_tick(struct run *run);

#endif
