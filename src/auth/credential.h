/* MUNGE's word for who sent a statement. These calls block. */
#ifndef AUTH_CREDENTIAL_H
#define AUTH_CREDENTIAL_H

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

/* NULL where munged does not answer, or in a build without MUNGE. */
char *credential_create(const char *statement);

enum credential_verdict {
    CREDENTIAL_GOOD,
    CREDENTIAL_BAD,
    CREDENTIAL_UNCHECKED, /* munged does not answer just now */
};

enum credential_verdict credential_verify(const char *credential,
                                          const char *statement, uid_t *uid,
                                          struct error *error);

/* Our uid as MUNGE sees it, which in a user namespace is not geteuid(). */
bool credential_own_uid(uid_t *uid);

#endif
