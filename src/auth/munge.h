/*
 * MUNGE credentials, which prove the uid that signed a statement. All of these
 * calls block.
 */
#ifndef RANKRUN_AUTH_MUNGE_H
#define RANKRUN_AUTH_MUNGE_H

#include <stdbool.h>
#include <sys/types.h>

#include "src/util/error.h"

#define NO_UID ((uid_t)-1)

/* Returns NULL if munged does not answer, or in a build without MUNGE. */
char *credential_create(const char *statement);

enum credential_check {
    CREDENTIAL_GOOD,
    CREDENTIAL_BAD,
    CREDENTIAL_UNCHECKED, /* munged does not answer just now */
};

enum credential_check credential_verify(const char *credential,
                                        const char *statement, uid_t *uid,
                                        struct error *error);

/*
 * Gives our uid as MUNGE sees it, which in a user namespace is not geteuid().
 * The uid is cached, so munged is asked only until it has answered once.
 */
bool credential_own_uid(uid_t *uid);

/* Whether munged answers, or has answered this process before. */
bool credential_is_available(void);

#endif
