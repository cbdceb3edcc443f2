/*
 * Works out which ranks share a host, and so a PMIx server. Each launcher
 * writes a record of itself, and then reads the records of all.
 *
 * A host cannot have a server for each of its launchers. Open MPI publishes its
 * shared memory with the scope PMIX_LOCAL, which never leaves a server.
 */
#ifndef RANKRUN_LAUNCHER_PMI_PMIX_HOSTS_H
#define RANKRUN_LAUNCHER_PMI_PMIX_HOSTS_H

#include "src/collective/chunks.h"

struct pmix_host {
    char *socket;     /* that of the launcher with the host's lowest rank */
    struct bytes job; /* the body of HELPER_JOB */
};

/* socket is where the helper listens, should this launcher start it. */
struct bytes pmix_hosts_make_record(int workers, const char *hostname,
                                    const char *socket);

/*
 * Takes the records of all launchers, in the order of their ranks. Returns
 * false if they are malformed or if no launcher has that first rank.
 */
bool pmix_hosts_find(const struct bytes *records, int first_rank,
                     int world_size, struct pmix_host *found);
void pmix_host_clear(struct pmix_host *host);

#endif
