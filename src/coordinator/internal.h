/*
 * The coordinator's state, and the functions that its files share. The files
 * are listed below from the lowest up, and a file calls only those before it.
 * Services see none of this: they use service.h.
 */
#ifndef RANKRUN_COORDINATOR_INTERNAL_H
#define RANKRUN_COORDINATOR_INTERNAL_H

#include "src/coordinator/coordinator.h"
#include "src/coordinator/service.h"
#include "src/util/clock.h"

/* A count of votes. */
struct votes {
    int all, working;
    bool with_tie_breaker;
};

/* Who decides whether the run goes on. See quorum.c and voters.c. */
struct voters {
    /* A ballot without roles, which the members' records have. */
    struct message ballot;
    /* Voters that have exited or left give their votes to this coordinator. */
    struct votes delegated[WHICH_SET_COUNT];
    char *exited_id; /* an earlier coordinator that no quorum needs */
    /* Under a daemon, the voters are the members of this attempt. */
    char *membership_id;
    int64_t confirmed_ms; /* when a quorum last heard us, in real time */
    int64_t quorum_ms;    /* the same on our clock, or else when we took over */
};

/* What has happened in this attempt. It is all zero when an attempt begins. */
struct attempt_state {
    /* How many active members have each flag of member_record. */
    int prepared_members, exited_members, stopped_members;
    int stopped_workers;
    struct cause cause; /* the best explanation of a failure so far */
    char *culprit;      /* the key of the node that the cause blames */
    bool lost_node;     /* a node was lost or is leaving */
    bool replaces_node; /* a service has asked for a spare in a node's place */
    bool has_unfit_node;
    bool restart_requested; /* another attempt follows even if all exit 0 */
    int leaving_signal;     /* the signal on which an active node is leaving */
    int64_t started_ms;     /* or 0 until the workers have been started */
    int64_t steps;          /* of the rank that has made the most */
    int64_t first_step_ms, last_step_ms;
    bool is_saving; /* the workers have the checkpoint signal, until saved_ms */
    int64_t saved_ms;
    int64_t stopping_ms; /* when the stop began */
    bool stop_is_slow;
    bool has_restart_time; /* backoff.c has set restart_ms */
    int64_t restart_ms;
    bool is_held; /* it has failed for good, and waits until hold_end_ms */
    int64_t hold_end_ms;
    bool restarts_by_hand; /* rankctl restart has asked for the next attempt */
    /* The round of health checks that was last waited for, and since when. */
    int64_t awaited_round, awaited_since_ms;
    bool has_announced_checks;
};

/* The first member's join sets these. */
struct run_policy {
    bool elastic;
    bool independent_workers;
    bool tolerates_node_loss; /* for either of the two reasons above */
    bool under_daemon;
    bool in_slurm_step;
    bool checks_before_start; /* as any member does */
    int max_restarts;
    int64_t last_call_ms;
    int64_t restart_backoff_ms;
    int64_t hold_ms, checkpoint_ms, shutdown_ms; /* the longest of any member */
    int64_t wait_for_nodes_ms; /* the longest --join-timeout of any member */
};

/* These belong to join.c, and matter until the ranks are assigned. */
struct joining {
    int64_t last_call_deadline_ms;
    int64_t reminder_deadline_ms;
    int64_t reminder_interval_ms;
    int rejoined; /* members that come from another coordinator */
    bool scripts_differ;
    bool warned_of_separate_dirs;
    unsigned warned_of_settings;  /* a bit for each in job_check.c */
    struct strv printed_warnings; /* each after the id of its output */
};

/* These belong to send.c. */
struct sent {
    struct message cause; /* a run_state that holds only the last cause sent */
    int cause_number;
    int64_t notices_since_ms;
    int notices;
};

/* These belong to bad_nodes.c. */
struct bad_nodes {
    struct bad_node_list list;
    int number;      /* of the list, which rises at each change */
    int sent_number; /* of the last that went to all members */
    int warnings;    /* that have been printed about findings */
};

struct coordinator {
    struct coordinator_effects effects;
    struct run_policy policy;
    struct roster roster;
    /* The member of the launcher that we run in. It is NULL in a daemon. */
    struct member_record *embedding_member;
    char *run_instance_id;
    bool took_over; /* we became the coordinator in a failover */
    enum phase phase;
    struct joining joining;
    struct sent sent;
    struct bad_nodes bad_nodes;
    void **service_states; /* in the order of the table in services.c */

    /* The time. */
    int64_t now_ms; /* of the event that is being handled */
    int64_t deadline_ms;
    int64_t ticked_ms;
    int64_t first_start_ms; /* an elastic run does not begin before this time */
    int64_t suspended_ms;   /* in all, for which the clock has stood still */

    /* The real time of the last return from a substitute, or 0. */
    int64_t substitute_ms;

    /* This attempt. */
    int attempt;
    char *membership_id;
    int active_members;
    int64_t timeout_ms; /* the node timeout if nodes may be lost; else 0 */
    int store_port;
    int control_port;
    char *node_list; /* folded; NULL until some member wants it */
    struct attempt_state current;
    struct voters voters;
    int64_t forget_ms; /* when a daemon gives this run's id to a new one */
    int64_t
        remember_until_ms;   /* a daemon keeps a run without members so long */
    int64_t any_heard_ms;    /* when we last heard any member */
    int64_t active_heard_ms; /* when we last heard any active member */
    /* When the workers that run on after a failure are stopped, or NEVER. */
    int64_t failure_deadline_ms;
    int64_t growth_deadline_ms;
    bool has_newcomers;

    /* The next attempt. */
    int restarts;
    bool no_restart;
    int64_t restart_request_id; /* of the last that was carried out */
    bool cannot_restart; /* not even by hand, since a node is lost or stuck */
    struct cause last_cause;   /* what ended the attempt before this one */
    struct attempt_state last; /* that attempt, without its strings */
    int64_t wait_for_nodes_deadline_ms;
    int64_t backoff_ms; /* the next wait for a restart, before its cap */
    struct exclusion {
        char *node_key; /* of the node that was last excluded for failures */
        int rank;       /* that failed there, or NO_RANK */
    } exclusion;
    int64_t no_attempt_before_ms; /* no attempt may begin before this time */

    /* The end of the run. */
    int signal;              /* the signal that stops the whole run, or 0 */
    char *signal_node;       /* the node that got it, or that is leaving */
    char *stop_requested_on; /* the host of a rankctl stop, or NULL */
    int64_t force_quit_deadline_ms;
    bool checkpoint_due;
    int members_with_verdict;
};

/* state.c, which also has the getters of coordinator.h and service.h. */
int64_t coordinator_tick_interval_ms(const struct coordinator *coord);
bool coordinator_may_restart(const struct coordinator *coord);
bool coordinator_may_hold(const struct coordinator *coord);
bool coordinator_is_held(const struct coordinator *coord);
bool coordinator_is_substitute(const struct coordinator *coord);
bool coordinator_uses_ballots(const struct coordinator *coord);
bool coordinator_may_change_nodes(const struct coordinator *coord);
int64_t coordinator_real_ms(const struct coordinator *coord);
int64_t coordinator_health_round(const struct coordinator *coord);

/* quorum.c */
typedef bool (*voter_test_f)(const struct coordinator *coord,
                             const struct member_record *member);
const struct voter_set *quorum_set(const struct coordinator *coord,
                                   enum which_set which);
bool quorum_agrees(const struct coordinator *coord, enum which_set which,
                   voter_test_f agrees);
bool quorum_has_all_working(const struct coordinator *coord,
                            enum which_set which, const char *exited_id);
void quorum_delegate(struct coordinator *coord,
                     const struct member_record *member);
void quorum_measure_contact(struct coordinator *coord);
bool quorum_is_lost(const struct coordinator *coord);
const struct ballot *ballot_of(const struct join *join);
struct voter_role ballot_role_in(const struct ballot *ballot,
                                 const struct voter_set *set);

/* printers.c */
void printers_choose(struct coordinator *coord);

/* send.c */
void send_new_warnings(struct coordinator *coord,
                       const struct member_record *member);
void send_bad_nodes(struct coordinator *coord, struct member_record *member);
void send_run_state(struct coordinator *coord, struct member_record *member);
void send_run_state_to_all(struct coordinator *coord);
void send_removal(struct coordinator *coord,
                  const struct member_record *member);

/* bad_nodes.c, which also has coordinator_note_bad_node of service.h. */
void bad_nodes_add_from_member(struct coordinator *coord,
                               const struct bad_node_list *list);
void bad_nodes_withdraw(struct coordinator *coord, const char *node,
                        enum node_fault fault);
void bad_nodes_count_failure(struct coordinator *coord);
void bad_nodes_note_verdict(struct coordinator *coord);
void bad_nodes_tick(struct coordinator *coord);

/* job_check.c */
int job_check_join(struct coordinator *coord, const struct join *join,
                   struct error *error);

/* phase.c */
void phase_enter(struct coordinator *coord, enum phase phase,
                 const char *reason);
void coordinator_fail_attempt(struct coordinator *coord,
                              const struct cause *cause);

/* services.c calls each service's hook of the same name. */
void services_attach(struct coordinator *coord);
void services_detach(struct coordinator *coord);
void services_on_message(struct coordinator *coord,
                         const struct member_record *member,
                         const struct message *message);
void services_on_tick(struct coordinator *coord);
void services_on_health(struct coordinator *coord);
void services_on_signal(struct coordinator *coord);
void services_on_member_removed(struct coordinator *coord,
                                const struct member_record *member);
bool services_delay_success(struct coordinator *coord);
void services_explain_failure(struct coordinator *coord);
void services_on_attempt_over(struct coordinator *coord);
void services_on_query(struct coordinator *coord, const struct query *query,
                       struct run_status *status);
void services_send_details(struct coordinator *coord, const struct query *query,
                           struct status_sink sink);
void services_fill_member_status(struct coordinator *coord,
                                 const struct member_record *member,
                                 struct member_status *status);

/* membership.c */
void membership_mark_exited(struct coordinator *coord,
                            struct member_record *member,
                            bool all_processes_gone);
void membership_mark_has_verdict(struct coordinator *coord,
                                 struct member_record *member);
void membership_remove(struct coordinator *coord, struct member_record *member);
void membership_forget_attempt(struct coordinator *coord);

/* lifecycle.c */
void coordinator_reset(struct coordinator *coord, const char *reason);
void coordinator_reset_keeping_voters(struct coordinator *coord,
                                      const char *reason);
void coordinator_resign(struct coordinator *coord);

/* voters.c */
void voters_send(struct coordinator *coord, struct member_record *member);
void voters_begin_term(struct coordinator *coord);
void voters_advance(struct coordinator *coord);
void voters_handle_confirmation(struct coordinator *coord,
                                struct member_record *member,
                                const struct ballot *confirmation);
bool voters_allow_start(const struct coordinator *coord);
bool voters_are_settled(const struct coordinator *coord);
bool voters_are_superseded(const struct coordinator *coord,
                           const struct join *join);
void voters_note_arrival(struct coordinator *coord,
                         struct member_record *member);
void voters_set_for_daemon(struct coordinator *coord, int size);

/* node_selection.c */
int nodes_count_usable(const struct coordinator *coord, bool also_excluded);
int nodes_needed(const struct coordinator *coord);
bool nodes_have_healthy_spare(const struct coordinator *coord);
void nodes_select(struct coordinator *coord);

/* health.c */
struct health_summary {
    int nodes_with_findings;
    int barred_nodes;
};
struct health_summary health_summarize(const struct coordinator *coord);
bool health_is_awaited(struct coordinator *coord);
void health_handle_report(struct coordinator *coord,
                          struct member_record *member,
                          const struct node_health *health);
void health_explain_failure(struct coordinator *coord);
void health_note_selection(struct coordinator *coord);
void health_end_run(struct coordinator *coord);

/* exclusion.c */
void exclusion_count_failed_ranks(struct coordinator *coord);
void exclusion_note_last_failure(struct coordinator *coord);
void exclusion_count_failure(struct coordinator *coord);
void exclusion_mark_unfit(struct coordinator *coord, struct roster_node *node);

/* backoff.c */
int64_t backoff_restart_ms(struct coordinator *coord);

/* leaving.c */
void leaving_handle_signal(struct coordinator *coord,
                           struct member_record *member,
                           const struct member_state *state);
void leaving_handle_stop_request(struct coordinator *coord);
void leaving_maybe_stop_run(struct coordinator *coord);
int64_t leaving_decision_ms(const struct coordinator *coord);
bool leaving_remove_members(struct coordinator *coord);

/* growth.c */
void growth_note_newcomer(struct coordinator *coord);
void growth_plan(struct coordinator *coord);
void growth_tick(struct coordinator *coord);

/* hold.c */
bool hold_keeps_run(struct coordinator *coord);

/* slow_stop.c */
void slow_stop_tick(struct coordinator *coord);

/* attempts.c */
void attempts_begin_first(struct coordinator *coord, const char *reason);
void attempts_advance(struct coordinator *coord);
void attempts_tick(struct coordinator *coord);

/* election.c */
bool election_is_won(struct coordinator *coord, int64_t timeout_ms,
                     const char *exited_id, int64_t exit_known_ms);

/* recovery.c */
void recovery_maybe_resume(struct coordinator *coord);

/* member_loss.c */
enum loss_reason {
    LOSS_EXITED,   /* its port is closed, so its workers are gone too */
    LOSS_SILENT,   /* the node timeout has passed */
    LOSS_MOVED_ON, /* it has been with another coordinator */
};
void member_loss_handle(struct coordinator *coord, struct member_record *member,
                        enum loss_reason reason);
void member_loss_send_new_count(struct coordinator *coord);

/* liveness.c */
void liveness_heard(struct coordinator *coord, struct member_record *member);
void liveness_forgive_silence(struct coordinator *coord);
void liveness_reply_to_heartbeat(struct coordinator *coord,
                                 struct member_record *member,
                                 const struct heartbeat *heartbeat);
int64_t liveness_interval_ms(const struct coordinator *coord,
                             const struct member_record *member);
bool liveness_is_abandoned(const struct coordinator *coord, int64_t extra_ms);
void liveness_tick(struct coordinator *coord);

/* member_state.c */
void member_state_handle(struct coordinator *coord,
                         struct member_record *member,
                         const struct member_state *state);

/* join.c */
void join_tick(struct coordinator *coord);

#endif
