#include "src/wire/stall_message.h"

#include <stdlib.h>

#include "src/util/macros.h"
#include "src/wire/cause.h"
#include "src/wire/fields.h"

/* clang-format off */
#define OWNER progress_report
const struct field progress_fields[] = {
    COUNT(attempt), COUNT(round), BOOL(expected), MS(quiet_ms, 0),
    MS(step_us, 0), TEXT(steps), TEXT(windows), MS(warn_ms, 0),
    MS(timeout_ms, 0), BOOL(replaces), MS(checkpoint_ms, 0), {0}};
#undef OWNER

#define OWNER stall_event
const struct field stall_fields[] = {
    COUNT(kind), COUNT(attempt), COUNT(round), INT(rank, NO_RANK, INT_MAX),
    TEXT(node), MS(quiet_ms, 0), COUNT(slowdown_percent), TEXT(text),
    BOOL(may_signal), {0}};
#undef OWNER

#define OWNER stack
const struct field stack_fields[] = {
    COUNT(attempt), COUNT(round), COUNT(state), NEEDED_TEXT(ranks), TEXT(place),
    TEXT(frames), BOOL(spins), TEXT(nodes), TEXT(summary), BOOL(suspect), {0}};
#undef OWNER
/* clang-format on */

const char *stack_state_name(enum stack_state state)
{
    static const char *const names[STACK_STATE_COUNT] = {
        [STACK_UNKNOWN] = "unknown",
        [STACK_WORKING] = "working",
        [STACK_WAITING] = "waiting",
        [STACK_STOPPED] = "stopped",
        [STACK_UNINTERRUPTIBLE] = "uninterruptible",
        [STACK_EXITED] = "exited",
        [STACK_LOCKED] = "locked",
        [STACK_NO_MONITOR] = "unread",
    };

    return names[state < STACK_STATE_COUNT ? state : STACK_UNKNOWN];
}

bool rank_status_next(const char **at, struct rank_status *figures)
{
    char *end;

    if (!*at)
        return false;
    figures->step = strtoll(*at, &end, 10);
    if (end == *at)
        return false;

    long own_us = strtol(end, &end, 10);
    figures->own_us = MAX(0, MIN(own_us, INT_MAX));
    figures->straggler = strtol(end, &end, 10) != 0;
    *at = end;
    return true;
}
