/*
 * The launcher's one port, and what lies behind it: the coordinator if this
 * launcher hosts it, and the store if it has rank 0. With neither, the port
 * still shows that the launcher is alive.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_SHARED_PORT_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_SHARED_PORT_H

#include "launcher/common/node_context.h"
#include "launcher/rendezvous/store_access.h"
#include "src/control/server.h"
#include "src/member/member.h"

struct shared_port;

struct shared_port *shared_port_create(struct event_base *base,
                                       const struct node_context *node,
                                       struct store_access *store_access,
                                       task_failed_f task_failed, void *arg);
void shared_port_destroy(struct shared_port *shared_port);

/* Moves to that port, or a free one for 0. Both fail with errno. */
int shared_port_open(struct shared_port *shared_port, int port);
int shared_port_host_coordinator(struct shared_port *shared_port, int port);

/*
 * Serves as a new coordinator on the port that it has, and stops again.
 * step_secret may be NULL, and must otherwise outlive the porch's server.
 */
void shared_port_become_coordinator(struct shared_port *shared_port,
                                    enum auth_method admitted_by,
                                    const char *step_secret);
void shared_port_stop_coordinator(struct shared_port *shared_port);

int shared_port_number(
    const struct shared_port *shared_port); /* 0 until it is open */
struct server *shared_port_server(
    const struct shared_port *shared_port); /* NULL unless hosting */

/* Makes an empty store, or frees a port for rank 0 to serve one. */
struct ports shared_port_prepare_store(struct shared_port *shared_port);

#endif
