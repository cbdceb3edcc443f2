/*
 * Serves PMIx to this launcher's ranks, through the helper of its host.
 *
 * Before the workers start, the launchers gather their records (pmix_hosts.h)
 * and wait for the helper's variables. After that, a rank's connection to the
 * helper and each fence are rounds of the same allgather.
 */
#ifndef RANKRUN_LAUNCHER_PMI_PMIX_RANKS_H
#define RANKRUN_LAUNCHER_PMI_PMIX_RANKS_H

#include "launcher/services/collective/allgather_service.h"
#include "launcher/services/pmi/session.h"

struct pmix_ranks;

struct pmix_ranks_handlers {
    void (*abort)(int worker, int code, void *arg);
    /* The ranks would wait for ever. */
    void (*give_up)(const char *what, const char *why, void *arg);
    void *arg;
};

struct pmix_ranks *pmix_ranks_create(const struct service_context *context,
                                     struct pmix_ranks_handlers handlers);
void pmix_ranks_destroy(struct pmix_ranks *ranks);

/* Call these from the service's hooks of the same names. */
bool pmix_ranks_delays_start(const struct pmix_ranks *ranks);
void pmix_ranks_amend_worker(const struct pmix_ranks *ranks, int worker,
                             struct spawn *spawn);
void pmix_ranks_on_worker_exited(struct pmix_ranks *ranks, int worker,
                                 int status);
bool pmix_ranks_delays_close(struct pmix_ranks *ranks);
void pmix_ranks_on_message(struct pmix_ranks *ranks,
                           const struct message *message);
void pmix_ranks_on_reconnect(struct pmix_ranks *ranks);

enum pmi_stage pmix_ranks_stage(const struct pmix_ranks *ranks, int worker);

/*
 * Says that the helper is gone, and why. Returns NULL if it is not,
 * or if another launcher was to start it, so that a host reports it once.
 */
const char *pmix_ranks_helper_problem(const struct pmix_ranks *ranks);

#endif
