/*
 * The port of the rankrun that called srun. The step's launchers tell it the
 * verdict, since srun's exit code is wrong after a lost node or an
 * out-of-memory kill. It relays signals to them, since srun answers TERM by
 * killing the step. And it asks Slurm for those that cannot, as in a container.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_PARENT_SERVER_H
#define RANKRUN_LAUNCHER_SLURM_PARENT_SERVER_H

#include "src/wire/message.h"

#define NO_VERDICT (-1)

struct event_base;
struct parent_server;

/*
 * Admits only those who hold the token. Once the run is known to be over, it
 * calls ended at each verdict. Fails with errno.
 */
struct parent_server *parent_server_create(struct event_base *base,
                                           const char *token,
                                           void (*ended)(void *arg), void *arg);
void parent_server_destroy(struct parent_server *server);

int parent_server_port(const struct parent_server *server);

/* Fails if no launcher is connected. */
bool parent_server_relay(struct parent_server *server,
                         struct relayed_signal signal);

/* The run's exit code, or NO_VERDICT. */
int parent_server_exit_code(const struct parent_server *server);

#endif
