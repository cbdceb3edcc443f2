#include "src/auth/munge.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/xalloc.h"

#ifdef HAVE_MUNGE
#include <munge.h>

/*
 * libmunge looks for munged's socket below the prefix that it was built for,
 * which may be a conda environment. If the socket is not there, we try the
 * paths that systems use.
 */
static munge_ctx_t context_create(void)
{
    static const char *const system_sockets[] = {
        "/run/munge/munge.socket.2", "/var/run/munge/munge.socket.2"};
    munge_ctx_t context = xcheck(munge_ctx_create());
    const char *built_in = NULL;

    munge_ctx_get(context, MUNGE_OPT_SOCKET, &built_in);
    if (built_in && access(built_in, F_OK) == 0)
        return context;
    for (size_t i = 0; i < COUNT_OF(system_sockets); i++) {
        if (access(system_sockets[i], F_OK) == 0) {
            munge_ctx_set(context, MUNGE_OPT_SOCKET, system_sockets[i]);
            break;
        }
    }
    return context;
}

char *credential_create(const char *statement)
{
    munge_ctx_t context = context_create();
    char *credential = NULL;

    munge_encode(&credential, context, statement, (int)strlen(statement));
    munge_ctx_destroy(context);
    return credential;
}

enum credential_check credential_verify(const char *credential,
                                        const char *statement, uid_t *uid,
                                        struct error *error)
{
    munge_ctx_t context = context_create();
    void *payload = NULL;
    int length = 0;
    munge_err_t result =
        munge_decode(credential, context, &payload, &length, uid, NULL);
    bool matches = payload && length == (int)strlen(statement) &&
                   memcmp(payload, statement, length) == 0;

    free(payload);
    munge_ctx_destroy(context);
    if (result == EMUNGE_SUCCESS && matches)
        return CREDENTIAL_GOOD;
    if (result == EMUNGE_SUCCESS)
        error_set(error, "the credential is from another handshake");
    else
        error_set(error, "MUNGE says: %s", munge_strerror(result));
    /*
     * EMUNGE_SOCKET means that munged's socket is missing, that its backlog is
     * full, or that it is slow.
     */
    return result == EMUNGE_SOCKET ? CREDENTIAL_UNCHECKED : CREDENTIAL_BAD;
}
#else
char *credential_create(const char *statement)
{
    return NULL;
}

enum credential_check credential_verify(const char *credential,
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
    static _Atomic uid_t remembered = NO_UID;

    *uid = remembered;
    if (*uid != NO_UID)
        return true;

    char *credential = credential_create(statement);
    struct error unused;
    bool known = credential && credential_verify(credential, statement, uid,
                                                 &unused) == CREDENTIAL_GOOD;
    if (known)
        remembered = *uid;
    free(credential);
    return known;
}

bool credential_is_available(void)
{
    uid_t unused;

    return credential_own_uid(&unused);
}
