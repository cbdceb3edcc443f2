/*
 * A launcher's connection to the rankrun-pmix of its host, which it may also
 * have to start.
 */
#ifndef RANKRUN_LAUNCHER_PMI_PMIX_HELPER_H
#define RANKRUN_LAUNCHER_PMI_PMIX_HELPER_H

#include "launcher/services/pmi/pmix_hosts.h"
#include "src/config/plan.h"
#include "src/pmix/helper_message.h"

struct event_base;
struct pmix_helper;

/* These may not destroy the helper. */
struct pmix_helper_handlers {
    void (*received)(const struct helper_message *message, void *arg);
    /*
     * It sends nothing more. The reason follows its name, as in "has exited".
     */
    void (*lost)(const char *reason, void *arg);
    /* This follows a pmix_helper_close that has returned false. */
    void (*closed)(void *arg);
    void *arg;
};

/*
 * This starts no process, but it listens already. The host's other launchers
 * can therefore connect as soon as they know the socket's name.
 */
struct pmix_helper *pmix_helper_create(struct event_base *base,
                                       const struct plan *plan,
                                       struct pmix_helper_handlers handlers);
void pmix_helper_destroy(struct pmix_helper *helper);

const char *pmix_helper_socket(const struct pmix_helper *helper);

/* Also starts the helper, if the host's socket is our own. */
void pmix_helper_connect(struct pmix_helper *helper,
                         const struct pmix_host *host);
bool pmix_helper_is_ours(const struct pmix_helper *helper);

void pmix_helper_send(struct pmix_helper *helper,
                      const struct helper_message *message);

/*
 * Hangs up, after which the last launcher waits for the helper to remove its
 * files. Returns whether that is over. It may be called repeatedly.
 */
bool pmix_helper_close(struct pmix_helper *helper);

#endif
