/*
 * A launcher's part in a run. Like the coordinator it is a pure state machine,
 * and launcher/rendezvous/member_io.c gives it sockets and timers.
 *
 * A member_state and a run_state each carry the sender's whole state. So after
 * a reconnection, one of each makes up for all messages that were lost.
 */
#ifndef RANKRUN_MEMBER_MEMBER_H
#define RANKRUN_MEMBER_MEMBER_H

#include "src/wire/message.h"

struct member;

/* Why the workers are being stopped. */
enum stop_reason {
    STOP_FAILURE,
    STOP_OWN_SIGNAL,
    STOP_PEER_SIGNAL, /* another launcher got the signal */
};

struct ports {
    int store;
    int listener;
};

/* No transport function and no effect may call back into the member. */
struct member_transport {
    void (*send)(const struct message *message, void *arg);
    /* Give up the connection, and make a new one. */
    void (*redial)(void *arg);
    /* The other end of this connection is CURRENT_COORDINATOR from now on. */
    void (*make_current)(void *arg);
    /* The indexes of the candidates have changed, so cancel all dials. */
    void (*cancel_dials)(void *arg);
    /* Whether the launcher could start this attempt's workers now. */
    bool (*may_start)(int attempt, void *arg);
    void *arg;
};

struct member_effects {
    /* Print a line for the user. */
    void (*notice)(struct notice notice, void *arg);
    /* Let these addresses use the store. Only rank 0's launcher is asked. */
    void (*allow)(struct str_list addresses, void *arg);
    /* Make an empty store. Only rank 0's launcher is asked. */
    struct ports (*prepare)(const struct run_state *run, void *arg);
    void (*start)(const struct run_state *run, void *arg);
    /* Answer with member_workers_stopped. The cause may be CAUSE_NONE. */
    void (*stop)(int signal, enum stop_reason reason, const struct cause *cause,
                 void *arg);
    void (*kill)(void *arg);
    /* The run is over for this member. No other effect follows this one. */
    void (*finish)(const struct run_state *verdict, void *arg);
    /* The workers must die after this long, even if this process is stopped. */
    void (*lease)(int64_t left_ms, void *arg);
    void *arg;
};

/* The member keeps a copy of the join. */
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
    int candidate; /* the index under which it was dialed */
    struct served_run served;
};

/*
 * Once it is placed, the member says whom to dial. Index 0 is its current
 * coordinator, and 1 to MAX_FAILOVER_CANDIDATES are the failover candidates, of
 * which a lower one is better. Ask after every call into the member, and keep
 * dialing each index for as long as it is wanted.
 */
#define CURRENT_COORDINATOR 0

struct candidate {
    const char *address;
    int port;
    bool own; /* it is this launcher: start a coordinator, and connect to it */
};

bool member_wants_candidate(const struct member *member, int index);
struct candidate member_candidate(const struct member *member,
                                  int index); /* from 1 up */

/* Returns whether to give up the present connection for this one. */
bool member_candidate_answered(struct member *member, int index,
                               struct served_run served);

/*
 * Whether to keep calling the run's endpoint. A fresh launcher there would
 * otherwise not know that the run exists, and begin a second one.
 */
bool member_should_call_endpoint(const struct member *member);

void member_connected(struct member *member,
                      const struct coordinator_contact *contact,
                      int64_t now_ms);
void member_disconnected(struct member *member, int64_t now_ms);
void member_receive(struct member *member, const struct message *message,
                    int64_t now_ms);

/* The host of that index has refused a connection to its port. */
void member_candidate_exited(struct member *member, int index, int64_t now_ms);

/* Ends this member's part, for a reason that it found by itself. */
void member_give_up(struct member *member, enum cause_kind kind,
                    const char *message, int64_t now_ms);

/* A second SIGINT kills the workers. */
void member_signalled(struct member *member, int signal, int64_t now_ms);

/*
 * The time for --checkpoint-signal has come. The coordinator tells all members.
 */
void member_checkpoint_due(struct member *member, int64_t now_ms);

/* The health checks have a new result, which the member copies. */
void member_health_checked(struct member *member,
                           const struct node_health *health, int64_t now_ms);

/* The member reads the failure's age_ms, and not its at_ms. */
void member_worker_failed(struct member *member, const struct cause *failure,
                          int64_t now_ms);
void member_workers_exited(struct member *member, int64_t now_ms);

/* The stop ended `count` workers. It was clean if no process is left. */
void member_workers_stopped(struct member *member, int count, bool clean,
                            int64_t now_ms);

/*
 * The caller's clock has left out this much time. Running workers keep their
 * lease, but none start on a lease that has ended in real time.
 */
void member_was_suspended(struct member *member, int64_t suspended_ms);

/* Call member_tick at the deadline, which any other call may change. */
void member_tick(struct member *member, int64_t now_ms);
int64_t member_deadline(const struct member *member);

/*
 * Replaces the kept run_state, but for the parts that the new one leaves out.
 */
void run_state_update(struct message *kept, struct message message);

/* Whether the member has been given ranks, or been told to stand by. */
bool member_is_placed(const struct member *member);
int64_t member_join_deadline(const struct member *member);

#endif
