/*
 * What a service sees of the coordinator. A service is a feature that needs a
 * view of the whole run, such as finding a hung rank. Its other half is in
 * launcher/services, and the two exchange messages of their own types.
 *
 * To add one, define a struct coordinator_service in a file or folder of
 * services/, and list it in services.c. Like the rest of the coordinator, it
 * may use no socket, clock or process. It reads the roster, and changes the run
 * only through the functions below.
 *
 * After a failover or a daemon's restart, a service starts with a new state in
 * the middle of a run. So its launcher half must send again, on each new
 * connection, whatever the service needs to know.
 */
#ifndef RANKRUN_COORDINATOR_SERVICE_H
#define RANKRUN_COORDINATOR_SERVICE_H

#include "src/coordinator/roster.h"
#include "src/coordinator/status.h"

/* A time before any reading of the clock, for what has not happened yet. */
#define LONG_AGO_MS (-(1LL << 39))

/*
 * Only create and destroy are required, and on_message if messages is set. Each
 * hook gets the state that create returned.
 */
struct coordinator_service {
    uint64_t messages; /* a MESSAGE_BIT for each type that it receives */
    void *(*create)(struct coordinator *coord);
    void (*destroy)(void *state); /* on_attempt_over is called before it */
    /* The message may be about an earlier attempt, or come from a spare. */
    void (*on_message)(void *state, const struct member_record *member,
                       const struct message *message);

    /* A tick clears all deadlines, so call coordinator_wake_at again here. */
    void (*on_tick)(void *state);
    /* Some member has reported another driver, or other InfiniBand ports. */
    void (*on_health)(void *state);
    /* A signal has begun to stop the whole run. */
    void (*on_signal)(void *state);
    /* The member is lost or has left. Drop every pointer into its record. */
    void (*on_member_removed)(void *state, const struct member_record *member);
    /*
     * Every worker has exited 0, and the verdict waits while this returns true.
     * The service must limit that time, and ask for a tick at its end.
     */
    bool (*delays_success)(void *state);
    /*
     * Every worker has stopped, so no better cause will be reported. This may
     * call coordinator_explain_cause, and may be called more than once.
     */
    void (*explain_failure)(void *state);
    /*
     * The next attempt or destroy follows, so reset what you keep of this one.
     */
    void (*on_attempt_over)(void *state);

    /*
     * These answer rankctl, in this order. What they put in a status is only
     * borrowed, and is sent before any hook is called again.
     */
    void (*on_query)(void *state, const struct query *query,
                     struct run_status *status);
    void (*send_details)(void *state, const struct query *query,
                         struct status_sink sink);
    void (*fill_member_status)(void *state, const struct member_record *member,
                               struct member_status *status);
};

/*
 * An active member's placement has its ranks and the world size. Use it as in:
 * for (EACH_MEMBER_OF(member, coord)). Active ones come first.
 */
#define EACH_MEMBER_OF(member, coord)                                        \
    const struct member_record *member = coordinator_roster(coord)->members; \
    (member);                                                                \
    (member) = (member)->hh.next

const struct roster *coordinator_roster(const struct coordinator *coord);
int64_t coordinator_now_ms(const struct coordinator *coord);
int coordinator_attempt(const struct coordinator *coord);
int coordinator_active_members(const struct coordinator *coord);

/* How many of those have no worker left. */
int coordinator_exited_members(const struct coordinator *coord);

/* Whether workers may be running: the phase is running or stopping. */
bool coordinator_has_workers(const struct coordinator *coord);

/*
 * Whether the run may have gone on under a substitute while this daemon was cut
 * off. A member that has not reconnected since then still looks connected, but
 * what a service knows of it is out of date. This is true until each active
 * member has confirmed a new heartbeat reply, or is lost.
 */
bool coordinator_may_be_stale(struct coordinator *coord);

/* Asks for a tick at this time or earlier. The time may be NEVER. */
void coordinator_wake_at(struct coordinator *coord, int64_t deadline_ms);

/* Returns whether that time has come, and if not, asks for a tick at it. */
bool coordinator_is_due(struct coordinator *coord, int64_t due_ms);

/* The message is lost if the member is not connected at this moment. */
void coordinator_send(struct coordinator *coord,
                      const struct member_record *member,
                      const struct message *message);

/*
 * Prints a line on each output of the run, within the budget that send.c
 * describes.
 */
void coordinator_notify(struct coordinator *coord, bool warning,
                        const char *format, ...) PRINTF_LIKE(3);

/*
 * Records why the attempt has failed, unless a better cause is known, and stops
 * no worker. node_key names the node that is to blame, or is NULL.
 */
void coordinator_record_cause(struct coordinator *coord,
                              const struct cause *cause, const char *node_key);

/* The same, but it first forgets a recorded cause of the same kind. */
void coordinator_revise_cause(struct coordinator *coord,
                              const struct cause *cause, const char *node_key);

/* The best cause so far. Its kind is CAUSE_NONE while nothing has failed. */
const struct cause *coordinator_cause(const struct coordinator *coord);

/* Puts a cause in the place of the recorded one, which was its consequence. */
void coordinator_explain_cause(struct coordinator *coord,
                               const struct cause *cause, const char *node_key);

/* Adds to the run's list of bad nodes, or updates an entry. Prints nothing. */
void coordinator_note_bad_node(struct coordinator *coord, const char *node,
                               enum node_fault fault, const char *reason,
                               enum node_action action);

/* Some rank has made so many training steps in this attempt. */
void coordinator_note_steps(struct coordinator *coord, int64_t steps);

/* Stops all workers, unless they are stopping already. */
void coordinator_stop_attempt(struct coordinator *coord, const char *reason);

/*
 * Has the launchers send --checkpoint-signal, and stops the workers once they
 * have had this long to save. With 0 there is no signal.
 */
void coordinator_stop_after_saving(struct coordinator *coord, int64_t save_ms);
bool coordinator_is_saving(const struct coordinator *coord);

/* Whether it is not too late to change the nodes of this attempt. */
bool coordinator_may_replace_node(const struct coordinator *coord);

/*
 * Gives this node's ranks to a spare in the next attempt, which then follows
 * however the workers exit, and uses up no restart. The caller stops the
 * attempt when it sees fit. Returns false if no spare is free.
 */
bool coordinator_replace_node(struct coordinator *coord, const char *node_key);

#endif
