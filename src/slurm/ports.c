#include "src/slurm/ports.h"

#include <stdlib.h>
#include <string.h>

#include "src/net/endpoint.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

/* This lies below Linux's ephemeral ports, which outgoing connections use. */
#define DEFAULT_RANGE "20000-29999"
#define FIRST_UNPRIVILEGED_PORT 1024

int step_ports_range(const char *range, const char *source, int *low, int *high,
                     struct error *error)
{
    if (!range || !*range)
        range = DEFAULT_RANGE;

    const char *dash = strchr(range, '-');
    char *first = xstrndup(range, strcspn(range, "-"));
    bool valid = parse_int(first, FIRST_UNPRIVILEGED_PORT, MAX_PORT, low) &&
                 parse_int(dash ? dash + 1 : range, *low, MAX_PORT, high);

    free(first);
    if (!valid)
        return error_set(error,
                         "bad value '%.200s' for %s: expected a range such "
                         "as " DEFAULT_RANGE ", from %d up",
                         range, source, FIRST_UNPRIVILEGED_PORT);
    return 0;
}

/*
 * Programs of different releases must derive the same ports, so this
 * calculation is part of the protocol.
 */
int step_ports_derive(const char *label, const char *range,
                      int ports[STEP_PORTS_MAX], struct error *error)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    int low = 0, high = 0;

    if (step_ports_range(range, STEP_PORTS_VARIABLE, &low, &high, error) < 0)
        return -1;
    for (const char *at = label; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;

    unsigned span = high - low + 1, count = MIN(span, STEP_PORTS_MAX);
    for (unsigned i = 0; i < count; i++)
        ports[i] = low + (int)((hash % span + i * (span / count)) % span);
    return (int)count;
}
