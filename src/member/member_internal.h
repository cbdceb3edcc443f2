/* What member.c, which sees to the workers, shares with tether.c. */
#ifndef RANKRUN_MEMBER_MEMBER_INTERNAL_H
#define RANKRUN_MEMBER_MEMBER_INTERNAL_H

#include "src/member/member.h"
#include "src/util/strv.h"

/* The member's hold on a coordinator. */
struct tether {
    bool connected;
    int route; /* of the connection, or of the last one */
    bool under_daemon;
    bool coordinator_exited;
    bool strayed;        /* to a stand-in, since it last heard the daemon */
    bool heard_stand_in; /* and no other coordinator since */
    char *coordinator_node;
    char *peer_node; /* at the other end; not yet the coordinator, perhaps */
    struct strv successors; /* three words for each */
    int64_t heard_ms;       /* from a coordinator that is in office */
    int64_t asked_ms;       /* the oldest beat without an answer, or NEVER */
    int64_t beat_due_ms;    /* also set while it is not connected */
    int64_t home_shunned_ms;
    int64_t lease_from_ms;
    int64_t lost_ms;   /* for which the clock has stood still */
    int64_t unseen_ms; /* likewise, since the lease was renewed */
    struct beat echo;  /* the last on this connection */
    bool ordered;      /* on this connection */
    bool warned;
};

struct member {
    struct member_link link;
    struct member_effects effects;
    struct message joined;
    struct message ordered; /* the latest order */
    struct report report;   /* owns the texts of its failure */
    struct cause loss;      /* why it goes on without the coordinator */
    struct tether tether;
    bool flexible;
    bool veteran;  /* it knows that the run has begun */
    int confirmed; /* the last attempt that it knows to have run, or -1 */
    int store_attempt;
    int64_t now_ms;
    int64_t join_due_ms;
    int64_t collateral_due_ms;
    int64_t impatience_due_ms;
    bool killed; /* this attempt's workers */
};

/* member.c */
bool member_is_decided(const struct member *member);
void member_send(struct member *member, const struct message *message);
void member_send_report(struct member *member);
void member_go_on_alone(struct member *member, const struct cause *cause);
void member_fence(struct member *member, const struct cause *cause);
void member_catch_up(struct member *member);

/* tether.c */
void tether_clear(struct tether *tether);
void tether_take_echo(struct member *member, const struct beat *echo);
void tether_take_order(struct member *member, const struct order *order);
void tether_take_refusal(struct member *member, const struct remark *refusal);
int64_t
tether_lease_left(const struct member *member); /* NEVER if it needs none */
void tether_end_lease(struct member *member);
void tether_tick(struct member *member);
int64_t tether_due(const struct member *member);

#endif
