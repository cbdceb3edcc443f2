/*
 * Connects to a coordinator and authenticates. Every address of every name is
 * tried on every port, in parallel and repeatedly, so an address that does not
 * answer delays no other.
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
    DIAL_OTHER_RUN, /* a coordinator of another run */
    DIAL_REFUSED,
};

struct dial_success {
    struct channel *channel; /* now the caller's, who must call channel_admit */
    union address address;
    const struct auth_result *auth;
};

/* Both may destroy the dialer, which keeps trying until it is destroyed. */
struct dialer_handlers {
    void (*connected)(const struct dial_success *success, void *arg);
    void (*failed)(enum dial_failure failure, const char *reason, void *arg);
    void *arg;
};

/* The client's strings must outlive the dialer. */
struct dialer *dialer_create(struct event_base *base,
                             const struct auth_client *client, const int *ports,
                             int port_count, struct dialer_handlers handlers);
void dialer_destroy(struct dialer *dialer); /* accepts NULL */

void dialer_add_host(struct dialer *dialer, const char *host);

/*
 * Retries more often, and no longer waits for IPv4. This is for a launcher
 * whose workers are running, since each delay uses up some of the node timeout.
 */
void dialer_set_urgent(struct dialer *dialer);

/* The default allows for a coordinator that thousands call at once. */
void dialer_set_handshake_timeout(struct dialer *dialer, int64_t timeout_ms);

/* Whether a rendezvousd has answered, if only with a refusal. */
bool dialer_has_met_daemon(const struct dialer *dialer);

/* Returns the problem of the try that got furthest. */
const char *dialer_problem(const struct dialer *dialer);

#endif
