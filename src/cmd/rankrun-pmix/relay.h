/* Passes messages between the host's launchers and the server's thread. */
#ifndef RANKRUN_CMD_RANKRUN_PMIX_RELAY_H
#define RANKRUN_CMD_RANKRUN_PMIX_RELAY_H

struct relay;

/*
 * Call this before libpmix starts, which changes libevent's global settings.
 * The relay lasts until the program exits.
 */
struct relay *relay_create(int listener_fd, int server_fd);

/*
 * Returns when the server or the last launcher has hung up. That launcher's
 * connection stays open, so that it can wait for our exit.
 */
void relay_run(struct relay *relay);

#endif
