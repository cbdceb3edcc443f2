/*
 * Chooses how this launcher proves itself, and whom it admits if it serves as
 * the coordinator. docs/security.md has the rules.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_AUTHENTICATION_H
#define RANKRUN_LAUNCHER_COMMON_AUTHENTICATION_H

#include "src/auth/handshake.h"
#include "src/config/plan.h"

struct authentication {
    struct auth_client client;
    struct auth_policy policy;
    struct strv texts; /* owns the strings of those two */
};

/*
 * This may ask munged, and create the user's key file. Whether it fails or not,
 * auth needs authentication_clear.
 */
int authentication_choose(struct authentication *auth, const struct plan *plan,
                          struct error *error);

/*
 * Fills in only the client, without a key, for a task that reports its failure.
 */
int authentication_choose_for_task(struct authentication *auth,
                                   const struct plan *plan,
                                   struct error *error);

void authentication_clear(struct authentication *auth);

#endif
