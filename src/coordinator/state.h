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
struct voters {
    int size;
    int delegated_votes; /* votes of those who said goodbye and have gone */
    bool tie_breaker_delegated;
    struct strv absent; /* ids of those who were lost, and may come back */
    const char *absent_tie_breaker;
    int64_t return_deadline_ms; /* they are waited for until then */
    int64_t contact_ms; /* when a quorum last heard us, lost time included */
};

/* All of this is zero at the start of an attempt. */
struct attempt_state {
    int acked_members, exited_members, stopped_members; /* of the active ones */
    int stopped_workers;
    struct cause cause;     /* the best explanation so far */
    char *culprit;          /* the key of the node that it comes from */
    bool lost_node;         /* or one has left: so its failures cost nothing */
    bool restart_requested; /* it is stopped for the sake of another */
    int leaving_signal;
};

struct coordinator {
    struct coordinator_effects effects;
    struct roster roster;
    struct member_record
        *embedding_member; /* the launcher that we run in; NULL in a daemon */
    enum phase phase;
    int64_t now_ms; /* of the event at hand */
    int64_t deadline_ms;
    int64_t ticked_ms;
    int64_t suspended_ms; /* for which the clock has stood still */
    char *run_instance_id;
    bool tolerates_node_loss;
    bool elastic; /* else it is flexible only for having shards */
    bool has_shards;
    bool under_daemon; /* with a host too, we stand in for that daemon */
    bool took_over;

    /* While joining. */
    int64_t last_call_ms;
    int64_t last_call_deadline_ms;
    int64_t reminder_deadline_ms;
    int64_t reminder_interval_ms;
    int rejoined; /* seats that ran under another coordinator */
    bool scripts_differ;
    bool warned_of_separate_dirs;

    int attempt;
    char *membership_id;
    int restarts, max_restarts;
    int64_t timeout_ms; /* of a flexible run, for this attempt */
    int store_port;
    int control_port;
    int active_members;
    struct voters voters;
    struct attempt_state current;
    struct cause last_cause; /* of the attempt before */
    int64_t peer_error_deadline_ms;
    int64_t force_quit_deadline_ms;
    int64_t growth_deadline_ms;
    int64_t wait_for_nodes_ms;
    int64_t wait_for_nodes_deadline_ms;
    int64_t fenced_ms;       /* no attempt may begin before this */
    int64_t active_heard_ms; /* from any active seat */
    int signal;
    char *signal_node;
    bool no_restart;
    bool checkpoint_due;
    int members_with_verdict;
    struct message sent_cause; /* an order with only the last that was sent */
    int causes_sent;
    int64_t notices_from_ms;
    int notices_sent; /* since then */
    bool has_newcomers;
    void *services[RUN_SERVICE_COUNT];
};

/* run.c: attempts and the verdict. */
void coordinator_wake_at(struct coordinator *coord, int64_t deadline_ms);
int64_t coordinator_tick_interval_ms(const struct coordinator *coord);
void coordinator_note_newcomer(struct coordinator *coord);
void phase_enter(struct coordinator *coord, enum phase phase);
void coordinator_stop_attempt(struct coordinator *coord);
void coordinator_fail_attempt(struct coordinator *coord,
                              const struct cause *cause);
void membership_mark_exited(struct coordinator *coord,
                            struct member_record *member,
                            bool all_processes_gone);
void membership_mark_has_verdict(struct coordinator *coord,
                                 struct member_record *member);
void membership_remove(struct coordinator *coord,
                       struct member_record *member); /* also drops its link */
void membership_forget_attempt(struct coordinator *coord);
void membership_reset_run(struct coordinator *coord);
bool coordinator_may_restart(const struct coordinator *coord);
bool coordinator_is_substitute(const struct coordinator *coord);
void next_attempt_advance(struct coordinator *coord);

/* orders.c: what is sent. */
void coordinator_send(struct coordinator *coord,
                      const struct member_record *member,
                      const struct message *message);
void coordinator_notify(struct coordinator *coord, bool warning,
                        const char *format, ...) PRINTF_LIKE(3);
void send_run_state(struct coordinator *coord, struct member_record *member);
void send_removal(struct coordinator *coord,
                  const struct member_record *member);
/* Adds those for which this member's launcher can vouch, each once. */
void store_client_addresses(const struct member_record *member,
                            struct strv *addresses);

/* joining.c: until ranks are handed out, and late comers. */
struct member_record *join_admit(struct coordinator *coord, void *link,
                                 const struct join *join);
void membership_remove_while_joining(struct coordinator *coord,
                                     struct member_record *member);
void join_tick(struct coordinator *coord);

/* gathering.c: members that ran under another coordinator. */
void recovery_maybe_resume(struct coordinator *coord);

/* regroup.c: who takes part in the next attempt, and when. */
void next_attempt_begin_first(struct coordinator *coord);
void next_attempt_decide(struct coordinator *coord);
bool next_attempt_continue_without(struct coordinator *coord,
                                   struct member_record *lost, bool exited);
void next_attempt_plan_growth(struct coordinator *coord);
void next_attempt_tick(struct coordinator *coord);

/* quorum.c */
bool quorum_is_reached(const struct coordinator *coord, int votes,
                       bool with_tie_breaker);
void quorum_set_voters(struct coordinator *coord, int size);
void quorum_note_leaving(struct coordinator *coord,
                         const struct member_record *member);
void quorum_note_return(struct coordinator *coord,
                        struct member_record *member);
bool quorum_remove_voter(struct coordinator *coord,
                         struct member_record *member, bool exited);
bool quorum_has_acked(const struct coordinator *coord);
bool quorum_is_possible(const struct coordinator *coord);
void quorum_measure_contact(struct coordinator *coord);

/* liveness.c: members that are silent or disconnected. */
void liveness_heard(struct coordinator *coord, struct member_record *member);
void liveness_reply_to_heartbeat(struct coordinator *coord,
                                 struct member_record *member,
                                 const struct heartbeat *heartbeat);
int64_t liveness_interval_ms(const struct coordinator *coord,
                             const struct member_record *member);
void liveness_tick(struct coordinator *coord);

#endif
