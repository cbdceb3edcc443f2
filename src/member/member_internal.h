/*
 * The member's three files are one module, and call each other. member.c sees
 * to the workers, coordinator_link.c to the coordinator, and failover.c to
 * finding another.
 */
#ifndef RANKRUN_MEMBER_MEMBER_INTERNAL_H
#define RANKRUN_MEMBER_MEMBER_INTERNAL_H

#include "src/member/member.h"
#include "src/util/strv.h"

struct coordinator_link {
    /* The connection, or the last one. Its peer may not have taken over yet. */
    bool connected;
    char *peer_node;
    char *peer_id;          /* NULL if the peer is no candidate */
    bool peer_is_current;   /* it was dialed as CURRENT_COORDINATOR, or is that
                               now */
    bool peer_is_own;       /* it runs in this launcher */
    bool peer_coordinates;  /* it is not just rebuilding the run */
    bool has_run_state;     /* one has arrived on this connection */
    struct heartbeat reply; /* the last on this connection */
    int64_t unanswered_since_ms; /* the oldest open heartbeat, or NEVER */
    int64_t heartbeat_deadline_ms;

    /* The current coordinator. */
    char *coordinator_node;
    char *coordinator_id; /* from its ballots, or NULL */
    bool under_daemon;
    bool coordinator_exited;
    bool silence_warned;
    int64_t heard_ms;         /* provisional replies do not count */
    int64_t backoff_until_ms; /* we do not dial it before this time */

    /* Failover. */
    struct message ballot;      /* the last that we were sent */
    struct message substitutes; /* a run_state that holds only those */
    char *exited_id;            /* as in struct run_history */
    char *ran_membership_id;    /* likewise */
    unsigned exited_candidates; /* a bit for each index whose port is closed */
    bool has_left_current;      /* or it has resigned, since we last heard it */
    bool heard_substitute;      /* it is the last coordinator that we heard */
    bool saw_daemon_exit;       /* while our lease was valid */

    /* The lease. The clock stands still while this process is suspended. */
    int64_t lease_from_ms;
    int64_t suspended_ms;
    int64_t suspended_since_renewal_ms;
};

struct member {
    struct member_transport transport;
    struct member_effects effects;
    struct message joined;     /* our join */
    struct message latest;     /* the latest run_state */
    struct member_state state; /* it owns its strings */
    struct cause loss; /* why we end without the coordinator's verdict */
    struct coordinator_link link;
    bool tolerates_node_loss;
    bool rejoining;           /* we know that the run has begun */
    int last_running_attempt; /* the last that we saw run, or -1 */
    int store_attempt;        /* the last for which we made a store, or -1 */
    bool killed; /* this attempt's workers have been sent SIGKILL */
    int64_t now_ms;
    int64_t join_deadline_ms;
    /* When the workers that run on after a failure are stopped, or NEVER. */
    int64_t failure_deadline_ms;
    int64_t force_quit_deadline_ms;
    int64_t ready_retry_ms; /* when to ask may_start again, or NEVER */
    int64_t
        delayed_stop_ms; /* when we stop the workers for a node that leaves */
};

/* member.c */
bool member_has_verdict(const struct member *member);
void member_send(struct member *member, const struct message *message);
void member_send_state(struct member *member);
void member_end_without_coordinator(struct member *member,
                                    const struct cause *cause);
void member_fence(struct member *member, const struct cause *cause);
void member_maybe_begin_attempt(struct member *member);

/* coordinator_link.c */
int64_t link_timeout_ms(const struct member *member);
void link_handle_ballot(struct member *member, const struct ballot *ballot);
void link_clear(struct coordinator_link *link);
void link_handle_heartbeat_reply(struct member *member,
                                 const struct heartbeat *reply);
void link_handle_run_state(struct member *member, const struct run_state *run);
void link_handle_refusal(struct member *member, const struct refusal *refusal);
/* Returns NEVER in a run without leases. */
int64_t link_lease_left_ms(const struct member *member);
void link_expire_lease(struct member *member);
void link_tick(struct member *member);
int64_t link_deadline(const struct member *member);

/* failover.c */
int64_t failover_redial_after_ms(const struct member *member);
int64_t failover_from_ms(const struct member *member);
int failover_candidate_count(const struct member *member);
const char *failover_id_of(const struct member *member, int index);
bool failover_has_election(const struct member *member);
bool failover_is_signalled(const struct member *member);
bool failover_is_hopeless(const struct member *member);

#endif
