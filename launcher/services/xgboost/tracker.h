/*
 * What one worker sees of XGBoost's tracker, in the protocol of XGBoost 2.1
 * and later. Each worker has a port of its own on loopback, so its rank does
 * not depend on the task id that it gives.
 */
#ifndef RANKRUN_LAUNCHER_XGBOOST_TRACKER_H
#define RANKRUN_LAUNCHER_XGBOOST_TRACKER_H

struct event_base;
struct tracker;
struct tracker_connection;

struct tracker_config {
    const char *host; /* the worker listens in the same family */
    int rank;
    int world_size;
    int output_fd; /* for what the worker prints; it is duplicated */
    /* The worker listens on this port, and waits for tracker_answer. */
    void (*started)(struct tracker_connection *connection, int port, void *arg);
    void *arg;
};

/* Fails with errno. */
struct tracker *tracker_create(struct event_base *base,
                               const struct tracker_config *config);
int tracker_port(const struct tracker *tracker);

/* Names the next worker in the ring; a NULL host hangs up. Ends the visit. */
void tracker_answer(struct tracker_connection *connection, const char *host,
                    int port);

/* The worker has exited, and its output must be able to end. */
void tracker_close_output(struct tracker *tracker);

/* Accepts NULL. */
void tracker_destroy(struct tracker *tracker);

#endif
