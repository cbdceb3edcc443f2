/*
 * member.c and coordinator_link.c are the two halves of one module, and call
 * each other. The first sees to the workers, and the second to the coordinator.
 */
#ifndef RANKRUN_MEMBER_MEMBER_INTERNAL_H
#define RANKRUN_MEMBER_MEMBER_INTERNAL_H

#include "src/member/member.h"
#include "src/util/strv.h"

struct coordinator_link {
    /* The connection. */
    bool connected;
    int peer_index;     /* its index, which stays after it has closed */
    char *peer_node;    /* the other end, which may not have taken over yet */
    bool has_run_state; /* one has arrived on this connection */
    struct heartbeat reply;      /* the last on this connection */
    int64_t unanswered_since_ms; /* the oldest open heartbeat, or NEVER */
    int64_t heartbeat_deadline_ms;

    /* The current coordinator. */
    char *coordinator_node;
    bool under_daemon;
    bool coordinator_exited;
    bool silence_warned;
    int64_t heard_ms;         /* provisional replies do not count */
    int64_t backoff_until_ms; /* we do not dial it before this time */

    /* Failover. */
    struct message candidates; /* a run_state that holds only the candidates */
    bool used_candidate;   /* we dialed one since we last heard the current */
    bool heard_substitute; /* it is the last coordinator that we heard */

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
    struct member_state state; /* it owns the strings of its failure */
    struct cause loss; /* why we end without the coordinator's verdict */
    struct coordinator_link link;
    bool tolerates_node_loss;
    bool rejoining;           /* we know that the run has begun */
    int last_running_attempt; /* the last that we saw run, or -1 */
    int store_attempt;        /* the last for which we made a store, or -1 */
    bool killed; /* this attempt's workers have been sent SIGKILL */
    int64_t now_ms;
    int64_t join_deadline_ms;
    int64_t peer_error_deadline_ms;
    int64_t force_quit_deadline_ms;
    int64_t ready_retry_ms; /* when to ask may_start again, or NEVER */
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

#endif
