/*
 * What the coordinator's parts share. See docs/architecture.md for the rules.
 */
#ifndef RANKRUN_COORDINATOR_STATE_H
#define RANKRUN_COORDINATOR_STATE_H

#include "src/coordinator/coordinator.h"
#include "src/coordinator/roster.h"
#include "src/coordinator/service.h"

/* Long before any clock began. */
#define NO_CONTACT (-(1LL << 39))

/* The members of the last attempt that ran. */
struct electorate {
    int size;
    int handed; /* votes of those who said goodbye and have gone */
    bool lowest_handed;
    struct strv absent; /* ids of those who were lost, and may come back */
    const char *lowest_absent;
    int64_t return_due_ms; /* they are waited for until then */
    int64_t contact_ms;    /* when a quorum last heard us, lost time included */
};

/* All of this is zero at the start of an attempt. */
struct progress {
    int acked_seats, idle_seats, stopped_seats; /* of the active ones */
    int stopped_workers;
    struct cause cause; /* the best explanation so far */
    char *culprit;      /* the key of the node that it comes from */
    bool lost_node;     /* or one has left: so its failures cost nothing */
    bool regrouping;    /* it is stopped for the sake of another */
    int goodbye_signal;
};

struct run {
    struct run_effects effects;
    struct roster roster;
    struct seat *host; /* the launcher that we run in; NULL in a daemon */
    enum phase phase;
    int64_t now_ms; /* of the event at hand */
    int64_t due_ms;
    int64_t ticked_ms;
    int64_t lost_ms; /* for which the clock has stood still */
    char *lineage;
    bool flexible;
    bool elastic; /* else it is flexible only for having shards */
    bool has_shards;
    bool under_daemon; /* with a host too, we stand in for that daemon */
    bool took_over;

    /* While joining. */
    int64_t last_call_ms;
    int64_t last_call_due_ms;
    int64_t reminder_due_ms;
    int64_t reminder_gap_ms;
    int veterans; /* seats that ran under another coordinator */
    bool scripts_differ;

    int attempt;
    char *epoch;
    int restarts, max_restarts;
    int64_t timeout_ms; /* of a flexible run, for this attempt */
    int store_port;
    int control_port;
    char *successors;
    int active_seats;
    struct electorate electorate;
    struct progress progress;
    struct cause last_cause; /* of the attempt before */
    int64_t collateral_due_ms;
    int64_t impatience_due_ms;
    int64_t growth_due_ms;
    int64_t vacancy_ms;
    int64_t vacancy_due_ms;
    int64_t fenced_ms;       /* no attempt may begin before this */
    int64_t active_heard_ms; /* from any active seat */
    int signal;
    char *signal_node;
    bool no_restart;
    bool checkpoint_due;
    int told_seats;
    struct message sent_cause; /* an order with only the last that was sent */
    int causes_sent;
    int64_t notices_from_ms;
    int notices_sent; /* since then */
    bool has_newcomers;
    void *services[RUN_SERVICE_COUNT];
};

/* run.c: attempts and the verdict. */
void run_wake_at(struct run *run, int64_t due_ms);
int64_t run_tick_gap_ms(const struct run *run);
void run_note_newcomer(struct run *run);
void run_enter(struct run *run, enum phase phase);
void run_stop(struct run *run);
void run_fail(struct run *run, const struct cause *cause);
void run_settle_seat(struct run *run, struct seat *seat, bool stopped);
void run_mark_told(struct run *run, struct seat *seat);
void run_unseat(struct run *run, struct seat *seat); /* also drops its link */
void run_forget_attempt(struct run *run);
void run_reset(struct run *run);
bool run_may_restart(const struct run *run);
bool run_is_stand_in(const struct run *run);
void run_advance(struct run *run);

/* orders.c: what is sent. */
void run_send(struct run *run, const struct seat *seat,
              const struct message *message);
void run_notify(struct run *run, bool warning, const char *format, ...)
    PRINTF_LIKE(3);
void run_send_order(struct run *run, struct seat *seat);
void run_send_dismissal(struct run *run, const struct seat *seat);
/* Adds those for which this member's launcher can vouch, each once. */
void store_client_addresses(const struct seat *seat, struct strv *addresses);

/* joining.c: until ranks are handed out, and late comers. */
struct seat *joining_admit(struct run *run, void *link,
                           const struct join *join);
void joining_leave(struct run *run, struct seat *seat);
void joining_tick(struct run *run);

/* gathering.c: members that ran under another coordinator. */
void gathering_consider(struct run *run);

/* regroup.c: who takes part in the next attempt, and when. */
void regroup_first(struct run *run);
void regroup_next(struct run *run);
bool regroup_spares_the_rest(struct run *run, struct seat *lost, bool exited);
void regroup_consider_growth(struct run *run);
void regroup_tick(struct run *run);

/* quorum.c */
bool quorum_is(const struct run *run, int votes, bool with_lowest);
void quorum_enrol(struct run *run, int size);
void quorum_note_leaving(struct run *run, const struct seat *seat);
void quorum_note_return(struct run *run, struct seat *seat);
bool quorum_strike_off(struct run *run, struct seat *seat, bool exited);
bool quorum_has_acked(const struct run *run);
bool quorum_is_possible(const struct run *run);
void quorum_measure_contact(struct run *run);

/* liveness.c: members that are silent or disconnected. */
void liveness_heard(struct run *run, struct seat *seat);
void liveness_answer_beat(struct run *run, struct seat *seat,
                          const struct beat *beat);
int64_t liveness_interval_ms(const struct run *run, const struct seat *seat);
void liveness_tick(struct run *run);

#endif
