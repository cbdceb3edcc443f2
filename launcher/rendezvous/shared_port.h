/*
 * The launcher's one TCP port. The first bytes of each connection decide where
 * it goes: to the coordinator, if this launcher runs it, or to the store, if
 * this launcher has rank 0. Every launcher listens, even with neither, because
 * a refused connection is how the coordinator learns that it has exited.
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

/*
 * Both move to that port, or to a free one for 0, and fail with errno. The
 * second also starts the run's first coordinator.
 */
int shared_port_open(struct shared_port *shared_port, int port);
int shared_port_host_coordinator(struct shared_port *shared_port, int port);

/*
 * These start and stop a coordinator on the present port, for a failover.
 * step_secret may be NULL, and must otherwise outlive the server.
 */
void shared_port_become_coordinator(struct shared_port *shared_port,
                                    enum auth_method admitted_by,
                                    const char *step_secret);
void shared_port_stop_coordinator(struct shared_port *shared_port);

/* Returns 0 until the port is open. */
int shared_port_number(const struct shared_port *shared_port);

/* Returns NULL unless this launcher runs a coordinator. */
struct server *shared_port_server(const struct shared_port *shared_port);

/*
 * Makes an empty store. With --no-store, it instead finds a port on which rank
 * 0 can serve one, and may move to another for that.
 */
struct ports shared_port_prepare_store(struct shared_port *shared_port,
                                       const struct run_state *run);

/* A coordinator listens on the old port too. Call this before workers start. */
void shared_port_close_old(struct shared_port *shared_port);

#endif
