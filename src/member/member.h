/*
 * A launcher's part in a run, as a pure state machine like the coordinator's.
 * Reports and orders each carry the whole state, so after a reconnection one
 * of each puts both sides right.
 */
#ifndef RANKRUN_MEMBER_MEMBER_H
#define RANKRUN_MEMBER_MEMBER_H

#include "src/wire/message.h"

struct member;

/* How workers come to be stopped. */
enum stop_reason {
    STOP_FAILURE,
    STOP_OWN_SIGNAL,
    STOP_PEER_SIGNAL, /* another launcher got the signal */
};

struct ports {
    int store;
    int listener;
};

/* None of these, or of the effects, may call back in. */
struct member_transport {
    void (*send)(const struct message *message, void *arg);
    /* Give up the connection, and make a new one. */
    void (*redial)(void *arg);
    /* The other end of this connection is CURRENT_COORDINATOR from now on. */
    void (*make_current)(void *arg);
    /* Whether the launcher could start this attempt's workers now. */
    bool (*may_start)(int attempt, void *arg);
    void *arg;
};

struct member_effects {
    /* Words for the user. */
    void (*notice)(const char *text, bool warning, void *arg);
    /*
     * For rank 0's launcher: addresses that may use the store; an empty store.
     */
    void (*allow)(struct str_list addresses, void *arg);
    struct ports (*prepare)(const struct run_state *run, void *arg);
    void (*start)(const struct run_state *run, void *arg);
    /* Answer with member_workers_stopped. cause may be of no kind. */
    void (*stop)(int signal, enum stop_reason reason, const struct cause *cause,
                 void *arg);
    void (*kill)(void *arg);
    /* The verdict. Nothing follows it. */
    void (*finish)(const struct run_state *verdict, void *arg);
    /* The workers must die after this long, even if this process is stopped. */
    void (*lease)(int64_t left_ms, void *arg);
    void *arg;
};

/* Copies the join. */
struct member *member_create(const struct join *join,
                             struct member_transport transport,
                             struct member_effects effects, int64_t now_ms);
void member_destroy(struct member *member);

/* What is only known once the coordinator has been reached. */
struct coordinator_contact {
    const char *node; /* the coordinator's */
    const char *dialed_address;
    int dialed_port;
    int listen_port;
    bool runs_coordinator;
    bool daemon;
    int candidate;
};

/*
 * Once it is placed, the member says where to call: at home, which is its
 * coordinator, and at successors 1 to MAX_FAILOVER_CANDIDATES. Lower is better.
 * Ask after every call into it, and keep trying each route for as long as it is
 * wanted.
 */
#define CURRENT_COORDINATOR 0

struct candidate {
    const char *address;
    int port;
    bool own; /* serve as the coordinator, and connect to that */
};

bool member_wants_candidate(const struct member *member, int index);
struct candidate member_candidate(const struct member *member,
                                  int index); /* not home */

void member_connected(struct member *member,
                      const struct coordinator_contact *contact,
                      int64_t now_ms);
void member_disconnected(struct member *member, int64_t now_ms);
void member_receive(struct member *member, const struct message *message,
                    int64_t now_ms);
void member_coordinator_exited(struct member *member, int64_t now_ms);

/* Ends this member's part, for a reason that it found by itself. */
void member_give_up(struct member *member, enum cause_kind kind,
                    const char *message, int64_t now_ms);

/* A second SIGINT kills the workers. */
void member_signalled(struct member *member, int signal, int64_t now_ms);

/* Has the coordinator tell every member, in its orders, that this is so. */
void member_checkpoint_due(struct member *member, int64_t now_ms);

/* It reads the failure's age_ms, and not its at_ms. */
void member_worker_failed(struct member *member, const struct cause *failure,
                          int64_t now_ms);
void member_workers_exited(struct member *member, int64_t now_ms);

/* count is how many the stop ended; clean, that no process is left. */
void member_workers_stopped(struct member *member, int count, bool clean,
                            int64_t now_ms);

/* The clock has left this much out. Leases pass all the same. */
void member_was_suspended(struct member *member, int64_t suspended_ms);

void member_tick(struct member *member, int64_t now_ms);
int64_t member_deadline(const struct member *member);

/* Replaces the last order, and takes from it what the new one leaves out. */
void run_state_update(struct message *kept, struct message message);

/* Whether it has been given its ranks. */
bool member_is_placed(const struct member *member);
int64_t member_join_deadline(const struct member *member);

#endif
