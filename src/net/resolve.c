#include "src/net/resolve.h"

#include <netdb.h>
#include <stdlib.h>
#include <strings.h>
#include <utlist.h>

#include "src/util/background.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct resolver {
    char *host;
    struct resolve_result result;
    resolved_f done; /* NULL once cancelled */
    void *arg;
    struct resolver *next;
};

static struct resolver *under_way;

void resolve_now(const char *host, struct resolve_result *result)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;

    *result = (struct resolve_result){0};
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
         entry && result->count < RESOLVE_MAX_ADDRESSES; entry = entry->ai_next)
        result->addresses[result->count++] = address_from(entry->ai_addr);
    freeaddrinfo(found);
}

static void resolve_job(void *arg)
{
    struct resolver *resolver = arg;

    resolve_now(resolver->host, &resolver->result);
}

static void resolved_cb(void *arg)
{
    struct resolver *resolver = arg;

    LL_DELETE(under_way, resolver);
    if (resolver->done)
        resolver->done(&resolver->result, resolver->arg);
    free(resolver->host);
    free(resolver);
}

struct resolver *resolve_start(struct event_base *base, const char *host,
                               resolved_f done, void *arg)
{
    struct resolver *resolver;

    /*
     * A look-up cannot be interrupted. We reuse a cancelled one for the same
     * host, or their threads would pile up while DNS is silent.
     */
    LL_FOREACH (under_way, resolver)
        if (!resolver->done && streq(resolver->host, host))
            break;
    if (!resolver) {
        resolver = xcalloc(1, sizeof(*resolver));
        resolver->host = xstrdup(host);
        LL_PREPEND(under_way, resolver);
        background_run(base, resolve_job, resolved_cb, resolver);
    }
    resolver->done = done;
    resolver->arg = arg;
    return resolver;
}

void resolve_cancel(struct resolver *resolver)
{
    if (resolver)
        resolver->done = NULL;
}
