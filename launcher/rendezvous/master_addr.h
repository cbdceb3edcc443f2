/*
 * Chooses the workers' MASTER_ADDR. The coordinator supplies a numeric address
 * of rank 0's host. In two cases a name takes its place, and since a name may
 * mean something else on each host, each launcher looks it up for itself:
 *
 * - The user has named that host, with --master-addr or --local-addr. The name
 *   is used unless it resolves to loopback in a run on several hosts.
 * - The address is IPv6, which breaks a script's tcp://HOST:PORT. The host's
 *   own name is used if it resolves to that host.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_MASTER_ADDR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_MASTER_ADDR_H

#include "src/config/plan.h"
#include "src/wire/message.h"

struct event_base;
struct master_addr;

/* Returns the address that will be used, unless a look-up changes it. */
const char *master_addr_presumed(const struct plan *plan,
                                 const struct run_state *run);

/* ready is called from the loop whenever a wait for a look-up has ended. */
struct master_addr *master_addr_create(struct event_base *base,
                                       void (*ready)(void *arg), void *arg);
void master_addr_destroy(struct master_addr *master);

/* Starts to choose for a new attempt. */
void master_addr_choose(struct master_addr *master, const struct plan *plan,
                        const struct run_state *run);

/* Returns NULL while a look-up is awaited. */
const char *master_addr_get(const struct master_addr *master);

#endif
