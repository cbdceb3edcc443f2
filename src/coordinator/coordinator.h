/*
 * The coordinator of one run, as a pure state machine: events and the time go
 * in, messages come out. It touches no socket, clock or process.
 */
#ifndef RANKRUN_COORDINATOR_COORDINATOR_H
#define RANKRUN_COORDINATOR_COORDINATOR_H

#include "src/wire/message.h"

struct run;
struct seat;

/* A link is the caller's name for a connection. None may call back in. */
struct run_effects {
    void (*send)(void *link, const struct message *message, void *arg);
    /* The run has done with this link, and its seat must not be used again. */
    void (*drop)(void *link, void *arg);
    /* Try this port, and call run_member_exited if it is refused. */
    void (*probe)(const char *id, const char *address, int port, void *arg);
    void *arg;
};

struct run *run_create(struct run_effects effects);
void run_destroy(struct run *run);

/* Returns NULL after sending a refusal. */
struct seat *run_join(struct run *run, void *link, const struct join *join,
                      int64_t now_ms);
void run_receive(struct run *run, struct seat *seat,
                 const struct message *message, int64_t now_ms);
void run_disconnected(struct run *run, struct seat *seat, int64_t now_ms);
void run_member_exited(struct run *run, const char *id, int64_t now_ms);

/* The clock has left this much out. Leases pass all the same. */
void run_stood_still(struct run *run, int64_t lost_ms);

/* Call run_tick at the time that run_due gives, which any event may change. */
void run_tick(struct run *run, int64_t now_ms);
int64_t run_due(const struct run *run);

enum phase run_phase(const struct run *run);
bool run_knows(const struct run *run, const char *id);
bool run_is_empty(const struct run *run);

/* Whether it is a new run that has handed out no ranks. */
bool run_is_unbegun(const struct run *run);

/* Whether each member has the verdict, or has been waited for long enough. */
bool run_has_told_all(const struct run *run);

#endif
