/*
 * The coordinator of one run. It admits the launchers, which it calls members,
 * gives them their ranks, and decides when an attempt starts, stops and is
 * repeated. It runs inside one of the launchers or inside rendezvousd.
 *
 * It is a pure state machine: events and the time go in, and messages come out.
 * src/control gives it sockets and timers. internal.h lists its files.
 */
#ifndef RANKRUN_COORDINATOR_COORDINATOR_H
#define RANKRUN_COORDINATOR_COORDINATOR_H

#include "src/wire/message.h"

struct coordinator;
struct member_record;

/*
 * A link is the caller's own pointer for a connection. An effect must not call
 * back into the coordinator.
 */
struct coordinator_effects {
    void (*send)(void *link, const struct message *message, void *arg);
    /* Close this link. The caller must not use its member_record again. */
    void (*drop)(void *link, void *arg);
    /* Connect to this port, and call coordinator_member_exited if refused. */
    void (*check_port)(const char *id, const char *address, int port,
                       void *arg);
    /* The run has changed its phase. This effect may be NULL. */
    void (*trace)(enum phase from, enum phase to, const char *reason,
                  void *arg);
    /* An attempt has failed on this node, or it is bad. This may be NULL. */
    void (*node_failed)(const char *node, const char *cause, void *arg);
    void *arg;
};

struct coordinator *coordinator_create(struct coordinator_effects effects);
void coordinator_destroy(struct coordinator *coord);

/* Returns NULL after sending a refusal. */
struct member_record *coordinator_join(struct coordinator *coord, void *link,
                                       const struct join *join, int64_t now_ms);
void coordinator_receive(struct coordinator *coord,
                         struct member_record *member,
                         const struct message *message, int64_t now_ms);
void coordinator_disconnected(struct coordinator *coord,
                              struct member_record *member, int64_t now_ms);
void coordinator_member_exited(struct coordinator *coord, const char *id,
                               int64_t now_ms);

/* Stops the whole run as SIGTERM does. The node is named in the verdict. */
void coordinator_request_stop(struct coordinator *coord, const char *node,
                              int64_t now_ms);

/*
 * Starts another attempt that uses up no restart, as rankctl restart asks.
 * Returns NULL, or why the run cannot be restarted.
 */
const char *coordinator_request_restart(struct coordinator *coord,
                                        const char *node, int64_t now_ms);

/* Survivors of an earlier run may still call, so an elastic run must wait. */
void coordinator_delay_start(struct coordinator *coord, int64_t until_ms);

/*
 * The caller's clock leaves out the time for which this process was stopped, so
 * that no member is lost for our own pause. The members' leases have run on
 * during that time, so the caller reports it here.
 */
void coordinator_was_suspended(struct coordinator *coord, int64_t suspended_ms);

/* Call coordinator_tick at the deadline, which any other call may change. */
void coordinator_tick(struct coordinator *coord, int64_t now_ms);
int64_t coordinator_deadline(const struct coordinator *coord);

enum phase coordinator_phase(const struct coordinator *coord);
bool coordinator_has_member(const struct coordinator *coord, const char *id);
struct served_run coordinator_served_run(const struct coordinator *coord);
int coordinator_member_count(const struct coordinator *coord);
bool coordinator_is_empty(const struct coordinator *coord);

/* Whether it has no member, and knows nothing that a returning one needs. */
bool coordinator_is_unused(const struct coordinator *coord);

/* Whether the run has assigned no ranks yet, under any coordinator. */
bool coordinator_is_new(const struct coordinator *coord);

/* Whether each member has the verdict, or has been waited for long enough. */
bool coordinator_all_have_verdict(const struct coordinator *coord);

#endif
