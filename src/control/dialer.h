/*
 * Finds the coordinator. Every address of every name is tried on every port,
 * side by side and again and again, so no dead end delays another way.
 *
 * The address that carries the connection may become MASTER_ADDR, and an IPv6
 * address does not fit a script's tcp://HOST:PORT. So a connection over IPv6
 * first gives IPv4 a fresh try, and is only used if that fails or is slow.
 */
#ifndef RANKRUN_CONTROL_DIALER_H
#define RANKRUN_CONTROL_DIALER_H

#include "src/auth/handshake_io.h"
#include "src/net/address.h"

struct dialer;

enum dial_failure {
    DIAL_CLOSED_PORT,
    DIAL_ELSEWHERE, /* a coordinator of another run */
    DIAL_REFUSED,
};

struct dial_success {
    struct channel *channel; /* now the caller's, who must call channel_admit */
    union address address;
    const struct auth_result *welcome;
};

/* Both may destroy the dialer. Until that happens, it keeps trying. */
struct dialer_handlers {
    void (*connected)(const struct dial_success *success, void *arg);
    void (*failed)(enum dial_failure failure, const char *reason, void *arg);
    void *arg;
};

/* The applicant's texts must outlive the dialer. */
struct dialer *dialer_create(struct event_base *base,
                             const struct auth_client *client, const int *ports,
                             int port_count, struct dialer_handlers handlers);
void dialer_destroy(struct dialer *dialer); /* accepts NULL */

void dialer_add_host(struct dialer *dialer, const char *host);

/*
 * For workers that run: each moment of delay shortens the stall they outlast.
 * So this also ends the preference for IPv4.
 */
void dialer_hurry(struct dialer *dialer);

/* Whether a rendezvousd has answered, if only with a refusal. */
bool dialer_has_met_daemon(const struct dialer *dialer);

/* The most telling thing that has gone wrong so far. */
const char *dialer_problem(const struct dialer *dialer);

#endif
