/* Runs libpmix's server, and turns its callbacks into the helper's messages. */
#ifndef RANKRUN_CMD_RANKRUN_PMIX_SERVER_H
#define RANKRUN_CMD_RANKRUN_PMIX_SERVER_H

struct server_config {
    int fd;             /* a blocking socket to the relay */
    const char *folder; /* for the files of libpmix and of MPI */
};

/*
 * The body of a thread, which takes a struct server_config. It shuts the socket
 * down and returns if the server cannot start, or once the relay has hung up.
 */
void *server_run(void *config);

#endif
