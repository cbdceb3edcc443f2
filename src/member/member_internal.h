/* What member.c, which sees to the workers, shares with tether.c. */
#ifndef RANKRUN_MEMBER_MEMBER_INTERNAL_H
#define RANKRUN_MEMBER_MEMBER_INTERNAL_H

#include "src/member/member.h"
#include "src/util/strv.h"

/* The member's hold on a coordinator. */
struct coordinator_link {
    bool connected;
    int candidate; /* of the connection, or of the last one */
    bool under_daemon;
    bool coordinator_exited;
    bool used_substitute;  /* to a stand-in, since it last heard the daemon */
    bool heard_substitute; /* and no other coordinator since */
    char *coordinator_node;
    char *peer_node; /* at the other end; not yet the coordinator, perhaps */
    struct message last_running; /* holds the failover candidates */
    int64_t heard_ms;            /* from a coordinator that is in office */
    int64_t asked_ms; /* the oldest beat without an answer, or NEVER */
    int64_t heartbeat_deadline_ms; /* also set while it is not connected */
    int64_t backoff_until_ms;
    int64_t lease_from_ms;
    int64_t suspended_ms; /* for which the clock has stood still */
    int64_t
        suspended_since_renewal_ms; /* likewise, since the lease was renewed */
    struct heartbeat reply;         /* the last on this connection */
    bool has_run_state;             /* on this connection */
    bool warned;
};

struct member {
    struct member_transport transport;
    struct member_effects effects;
    struct message joined;
    struct message latest;     /* the latest order */
    struct member_state state; /* owns the texts of its failure */
    struct cause loss;         /* why it goes on without the coordinator */
    struct coordinator_link link;
    bool tolerates_node_loss;
    bool rejoining; /* it knows that the run has begun */
    int confirmed;  /* the last attempt that it knows to have run, or -1 */
    int store_attempt;
    int64_t now_ms;
    int64_t join_deadline_ms;
    int64_t peer_error_deadline_ms;
    int64_t force_quit_deadline_ms;
    int64_t ready_retry_ms; /* when to ask may_start again, or NEVER */
    bool killed;            /* this attempt's workers */
};

/* member.c */
bool member_is_decided(const struct member *member);
void member_send(struct member *member, const struct message *message);
void member_send_state(struct member *member);
void member_end_without_coordinator(struct member *member,
                                    const struct cause *cause);
void member_fence(struct member *member, const struct cause *cause);
void member_catch_up(struct member *member);

/* tether.c */
void link_clear(struct coordinator_link *link);
void link_handle_heartbeat_reply(struct member *member,
                                 const struct heartbeat *reply);
void link_handle_run_state(struct member *member, const struct run_state *run);
void link_handle_refusal(struct member *member, const struct refusal *refusal);
int64_t
link_lease_left_ms(const struct member *member); /* NEVER if it needs none */
void link_end_lease(struct member *member);
void link_tick(struct member *member);
int64_t link_deadline(const struct member *member);

#endif
