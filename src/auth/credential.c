#include "auth/credential.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_MUNGE
#include <munge.h>

char *credential_create(const char *statement)
{
    char *credential = NULL;

    munge_encode(&credential, NULL, statement, (int)strlen(statement));
    return credential;
}

enum credential_verdict credential_verify(const char *credential,
                                          const char *statement, uid_t *uid,
                                          struct error *error)
{
    void *payload = NULL;
    int length = 0;
    munge_err_t result =
        munge_decode(credential, NULL, &payload, &length, uid, NULL);
    bool matches = payload && length == (int)strlen(statement) &&
                   memcmp(payload, statement, length) == 0;

    free(payload);
    if (result == EMUNGE_SUCCESS && matches)
        return CREDENTIAL_GOOD;
    if (result == EMUNGE_SUCCESS)
        error_set(error, "the credential is from another handshake");
    else
        error_set(error, "MUNGE says: %s", munge_strerror(result));
    /* Its socket is missing, or its backlog full, or it is slow. */
    return result == EMUNGE_SOCKET ? CREDENTIAL_UNCHECKED : CREDENTIAL_BAD;
}
#else
char *credential_create(const char *statement)
{
    return NULL;
}

enum credential_verdict credential_verify(const char *credential,
                                          const char *statement, uid_t *uid,
                                          struct error *error)
{
    error_set(error, "this build has no MUNGE");
    return CREDENTIAL_BAD;
}
#endif

bool credential_own_uid(uid_t *uid)
{
    static const char statement[] = "rankrun: who am I?";
    char *credential = credential_create(statement);
    struct error unused;
    bool known = credential && credential_verify(credential, statement, uid,
                                                 &unused) == CREDENTIAL_GOOD;

    free(credential);
    return known;
}
