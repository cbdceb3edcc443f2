#include "src/wire/cause.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "src/util/exit_codes.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

struct cause cause_of_run(enum cause_kind kind, const char *node,
                          const char *message, int64_t at_ms)
{
    return (struct cause){.kind = kind,
                          .blame = BLAME_ROOT_CAUSE,
                          .at_ms = at_ms,
                          .exit_code = EXIT_NO_RUN,
                          .rank = NO_RANK,
                          .local_rank = NO_RANK,
                          .final = true,
                          .node = node,
                          .message = message};
}

struct cause cause_of_early_stop(const char *node, int signal, int64_t at_ms)
{
    struct cause cause = cause_of_run(
        CAUSE_SIGNAL, node, "stopped before the workers started", at_ms);

    cause.blame = BLAME_STOPPED_BY_US;
    cause.signal = signal;
    cause.exit_code = EXIT_SIGNAL_BASE + signal;
    cause.final = false;
    return cause;
}

static bool explains_more(const struct cause *a, const struct cause *b)
{
    if (a->kind == CAUSE_NONE || b->kind == CAUSE_NONE)
        return a->kind != CAUSE_NONE;
    return a->blame != b->blame ? a->blame > b->blame : a->at_ms < b->at_ms;
}

bool cause_keep_better(struct cause *kept, const struct cause *candidate)
{
    if (!explains_more(candidate, kept))
        return false;
    cause_clear(kept);
    *kept = *candidate;
    kept->node = xstrdup(candidate->node);
    kept->message = xstrdup(candidate->message);
    kept->file = xstrdup(candidate->file);
    kept->traceback = xstrdup(candidate->traceback);
    kept->finding = xstrdup(candidate->finding);
    kept->program_xid = xstrdup(candidate->program_xid);
    return true;
}

void cause_clear(struct cause *kept)
{
    free((char *)kept->node);
    free((char *)kept->message);
    free((char *)kept->file);
    free((char *)kept->traceback);
    free((char *)kept->finding);
    free((char *)kept->program_xid);
    *kept = (struct cause){0};
}

unsigned cause_error_id(const struct cause *cause)
{
    if (!cause->is_exception || !cause->message ||
        cause->blame != BLAME_ROOT_CAUSE || cause_may_have_waited(cause))
        return 0;

    char *key =
        xasprintf("%.*s %s:%d", (int)strcspn(cause->message, ":"),
                  cause->message, cause->file ? cause->file : "", cause->line);
    unsigned id;

    HASH_VALUE(key, strlen(key), id);
    free(key);
    return id | 1;
}

bool cause_is_on_most_ranks(const struct cause *cause)
{
    return cause->message && cause->world_size > 1 &&
           cause->failed_ranks > cause->world_size / 2;
}

bool cause_may_have_waited(const struct cause *cause)
{
    return cause->blame == BLAME_ROOT_CAUSE &&
           (cause->in_collective == ENDED_WHILE_WAITING ||
            cause->in_collective == ABORTED_BY_THREAD);
}

int64_t cause_longest_grace_ms(const struct cause *cause)
{
    if (cause->blame == BLAME_PEER_ERROR)
        return PEER_ERROR_GRACE_MS;
    if (cause_may_have_waited(cause))
        return WATCHDOG_GRACE_MS;
    return cause_error_id(cause) ? START_ERROR_GRACE_MAX_MS : 0;
}

bool cause_is_worker_exit(const struct cause *cause)
{
    return cause->rank != NO_RANK && cause->kind != CAUSE_HANG &&
           cause->kind != CAUSE_MISMATCH;
}

bool cause_blames_nodes(const struct cause *cause)
{
    return cause->kind == CAUSE_UNHEALTHY || cause->kind == CAUSE_NODE_LOST ||
           cause->has_hardware_finding;
}

const char *cause_kind_name(enum cause_kind kind)
{
    static const char *const names[CAUSE_KIND_COUNT] = {
        [CAUSE_NONE] = "none",           [CAUSE_EXIT] = "exit",
        [CAUSE_SIGNAL] = "signal",       [CAUSE_OOM] = "oom",
        [CAUSE_NODE_LOST] = "node_lost", [CAUSE_JOIN_TIMEOUT] = "join_timeout",
        [CAUSE_REFUSED] = "refused",     [CAUSE_HANG] = "hang",
        [CAUSE_MISMATCH] = "mismatch",   [CAUSE_UNHEALTHY] = "unhealthy",
    };

    return names[kind];
}

char *cause_ending(const struct cause *cause)
{
    if (cause->kind == CAUSE_OOM)
        return xstrdup("out of memory");
    if (cause->kind == CAUSE_SIGNAL)
        return xasprintf("killed by %s", signal_label(cause->signal).text);
    return xasprintf("exit %d", cause->exit_code);
}

static char *describe_common_error(const struct cause *cause)
{
    char *ranks = cause->failed_ranks >= cause->world_size
                      ? xstrdup("all")
                      : xasprintf("%d of", cause->failed_ranks);
    char *location = cause->file
                         ? xasprintf(" at %s:%d", cause->file, cause->line)
                         : xstrdup("");
    char *headline =
        xasprintf("%s %d ranks: %.*s%s", ranks, cause->world_size,
                  (int)strcspn(cause->message, "\n"), cause->message, location);

    free(location);
    free(ranks);
    return headline;
}

char *cause_headline(const struct cause *cause)
{
    if (!cause_is_worker_exit(cause))
        return xstrdup(cause->message ? cause->message
                                      : cause_kind_name(cause->kind));
    if (cause_is_on_most_ranks(cause))
        return describe_common_error(cause);

    char *ending = cause_ending(cause);
    char *headline = xasprintf(
        "rank %d (%s, local rank %d) %s first: %s", cause->rank,
        cause->node ? cause->node : "?", cause->local_rank,
        cause->blame == BLAME_STOPPED_BY_US ? "ended" : "failed", ending);
    free(ending);
    return headline;
}
