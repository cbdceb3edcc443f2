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

/* Returns NULL with errno on failure. */
struct tracker *tracker_create(struct event_base *base,
                               const struct tracker_config *config);
int tracker_port(const struct tracker *tracker);

/*
 * Tells the worker its next neighbour in the ring, and closes the connection.
 * With a NULL host, it only closes the connection.
 */
void tracker_answer(struct tracker_connection *connection, const char *host,
                    int port);

/* Call this when the worker has exited, so that its output pipe can close. */
void tracker_close_output(struct tracker *tracker);

/* Accepts NULL. */
void tracker_destroy(struct tracker *tracker);

#endif
