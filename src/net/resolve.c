#include "src/net/resolve.h"

#include <netdb.h>
#include <stdlib.h>
#include <strings.h>
#include <utlist.h>

#include "src/util/background.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct lookup {
    char *host;
    struct lookup_result result;
    lookup_f done; /* NULL once cancelled */
    void *arg;
    struct lookup *next;
};

static struct lookup *under_way;

void lookup_now(const char *host, struct lookup_result *result)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;

    *result = (struct lookup_result){0};
    /* A bare container has no /etc/hosts. */
    if (strcasecmp(host, "localhost") == 0) {
        address_parse("127.0.0.1", &result->addresses[result->count++]);
        address_parse("::1", &result->addresses[result->count++]);
        return;
    }

    int code = getaddrinfo(host, NULL, &hints, &found);
    if (code != 0) {
        result->problem = gai_strerror(code);
        return;
    }
    for (const struct addrinfo *entry = found;
         entry && result->count < LOOKUP_MAX_ADDRESSES; entry = entry->ai_next)
        result->addresses[result->count++] = address_from(entry->ai_addr);
    freeaddrinfo(found);
}

static void resolve_job(void *arg)
{
    struct lookup *lookup = arg;

    lookup_now(lookup->host, &lookup->result);
}

static void resolved_cb(void *arg)
{
    struct lookup *lookup = arg;

    LL_DELETE(under_way, lookup);
    if (lookup->done)
        lookup->done(&lookup->result, lookup->arg);
    free(lookup->host);
    free(lookup);
}

struct lookup *lookup_start(struct event_base *base, const char *host,
                            lookup_f done, void *arg)
{
    struct lookup *lookup;

    /* Where DNS is silent, cancelled ones would pile up, each with a thread. */
    LL_FOREACH (under_way, lookup)
        if (!lookup->done && text_equal(lookup->host, host))
            break;
    if (!lookup) {
        lookup = xcalloc(1, sizeof(*lookup));
        lookup->host = xstrdup(host);
        LL_PREPEND(under_way, lookup);
        background_run(base, resolve_job, resolved_cb, lookup);
    }
    lookup->done = done;
    lookup->arg = arg;
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup)
        lookup->done = NULL;
}
