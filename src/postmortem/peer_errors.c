/*
 * PyTorch has no exception type for a lost peer, so we go by the text. The text
 * must name both a transport and a symptom, since a lost connection to
 * something else, such as a data server, is a root cause.
 */
#include "src/postmortem/peer_errors.h"

#include <string.h>

#include "src/util/str.h"

static const char *const transports[] = {
    "gloo",
    "nccl",
    "c10d",
    "DistNetworkError",
    "DistStoreError",
    "TCPStore",
    "tensorpipe",
    "DistBackendError",
    NULL,
};

static const char *const symptoms[] = {
    "connection closed",
    "connection reset",
    "connection refused",
    "connection was likely closed",
    "broken pipe",
    "socket closed",
    "socket unexpectedly closed",
    "connectFullMesh failed",
    "failed to recv",
    "ncclRemoteError",
    "remote process exit",
    NULL,
};

static const char *const timeouts[] = {"timed out", "wait timeout",
                                       "socket timeout", NULL};

/* Before PyTorch 2.1, the store's client says no more than this. */
static const char *const bare_store_errors[] = {
    "RuntimeError: Connection reset by peer",
    "RuntimeError: Broken pipe",
    NULL,
};

static bool mentions_any(const char *message, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strcasestr(message, *phrases))
            return true;
    return false;
}

bool peer_errors_match(const char *message)
{
    for (const char *const *bare = bare_store_errors; *bare; bare++)
        if (streq(message, *bare))
            return true;
    return mentions_any(message, transports) && mentions_any(message, symptoms);
}

bool peer_errors_name_transport(const char *message)
{
    return mentions_any(message, transports);
}

bool peer_errors_is_timeout(const char *message)
{
    return mentions_any(message, transports) &&
           mentions_any(message, timeouts) && !strcasestr(message, "connect");
}
