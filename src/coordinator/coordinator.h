/*
 * The coordinator of one run, as a pure state machine: events and the time go
 * in, messages come out. It touches no socket, clock or process.
 */
#ifndef RANKRUN_COORDINATOR_COORDINATOR_H
#define RANKRUN_COORDINATOR_COORDINATOR_H

#include "src/wire/message.h"

struct coordinator;
struct member_record;

/* A link is the caller's name for a connection. None may call back in. */
struct coordinator_effects {
    void (*send)(void *link, const struct message *message, void *arg);
    /* The run has done with this link, and its seat must not be used again. */
    void (*drop)(void *link, void *arg);
    /* Try this port, and call coordinator_member_exited if it is refused. */
    void (*check_port)(const char *id, const char *address, int port,
                       void *arg);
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

/* The clock has left this much out. Leases pass all the same. */
void coordinator_was_suspended(struct coordinator *coord, int64_t suspended_ms);

/* Call coordinator_tick at the time that coordinator_deadline gives, which any
 * event may change. */
void coordinator_tick(struct coordinator *coord, int64_t now_ms);
int64_t coordinator_deadline(const struct coordinator *coord);

enum phase coordinator_phase(const struct coordinator *coord);
bool coordinator_has_member(const struct coordinator *coord, const char *id);
bool coordinator_is_empty(const struct coordinator *coord);

/* Whether it is a new run that has handed out no ranks. */
bool coordinator_is_new(const struct coordinator *coord);

/* Whether each member has the verdict, or has been waited for long enough. */
bool coordinator_all_have_verdict(const struct coordinator *coord);

#endif
