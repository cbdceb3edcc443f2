/*
 * The addresses of a Slurm step's nodes, for a coordinator that has no better
 * way to keep strangers out. They come from the nodes' names. A mistake here
 * would turn a real task away, so where they cannot be known, every address
 * passes:
 *
 * - A container hides the list of nodes, or a name does not resolve in time.
 * - The launchers are meant to call over another network than the one that
 *   the names are in, and the call arrives on that network.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_STEP_ADDRESSES_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_STEP_ADDRESSES_H

#include "src/auth/handshake.h"
#include "src/config/plan.h"

struct event_base;
struct step_addresses;

/* Starts the look-ups, off the loop. */
struct step_addresses *step_addresses_create(struct event_base *base,
                                             const struct plan *plan);
void step_addresses_destroy(struct step_addresses *step); /* accepts NULL */

/* This is the origin_of of a struct step_policy. arg is the step_addresses. */
enum call_origin step_addresses_origin_of(int fd, void *arg);

#endif
