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

struct porch;

struct porch *porch_create(struct event_base *base, const struct setup *setup,
                           struct store_access *store_access,
                           task_failed_f task_failed, void *arg);
void porch_destroy(struct porch *porch);

/* Moves to that port, or a free one for 0. Both fail with errno. */
int porch_open(struct porch *porch, int port);
int porch_host(struct porch *porch, int port);

/*
 * Serves as a new coordinator on the port that it has, and stops again.
 * step_secret may be NULL, and must otherwise outlive the porch's server.
 */
void porch_take_office(struct porch *porch, enum rule admitted_by,
                       const char *step_secret);
void porch_leave_office(struct porch *porch);

int porch_port(const struct porch *porch); /* 0 until it is open */
struct server *
porch_server(const struct porch *porch); /* NULL unless hosting */

/* Makes an empty store, or frees a port for rank 0 to serve one. */
struct ports porch_prepare_store(struct porch *porch);

#endif
