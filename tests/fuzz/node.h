/*
 * A running attempt without processes: a launcher's services, and their
 * coordinator.
 */
#ifndef RANKRUN_TESTS_FUZZ_NODE_H
#define RANKRUN_TESTS_FUZZ_NODE_H

#include "launcher/common/spawn.h"

#define NODE_WORKERS 2

/* Starts the attempt with this flag. This also opens fake_system's loop. */
void node_start(const char *flag);
void node_stop(void);

/* Returns what the worker would have been started with. */
const struct spawn *node_worker(int worker);

/*
 * Verbs for a script: "0x 256" is an exit with that wait status, "0< JSON" a
 * message from the coordinator, and "0r" a new connection to it.
 */
void node_act(int peer, char verb, const char *rest, size_t size);

#endif
