#include "src/wire/stall_message.h"

#include "src/wire/cause.h"
#include "src/wire/fields.h"

/* clang-format off */
#define OWNER step_window
static const struct field step_window_fields[] = {
    INT64(number, 0), INT(step_us, 0, INT_MAX), INTS(own_us, 0, INT_MAX), {0}};
#undef OWNER

#define OWNER rank_status
const struct field rank_status_fields[] = {
    INT64(step, 0), INT(own_us, 0, INT_MAX), BOOL(straggler), {0}};
#undef OWNER

#define OWNER progress_report
const struct field progress_fields[] = {
    COUNT(attempt), COUNT(round), BOOL(expected), INT64(quiet_ms, 0),
    INT64(step_us, 0), INT64S(steps), STRUCTS(windows, step_window_fields),
    BOOL(only_waits), INT64(waited_ms, 0), INT64(warn_ms, 0),
    INT64(timeout_ms, 0), BOOL(replaces), BOOL(ignores_stragglers),
    INT64(checkpoint_ms, 0), {0}};
#undef OWNER

#define OWNER stall_event
const struct field stall_fields[] = {
    COUNT(kind), COUNT(attempt), COUNT(round), INT(rank, NO_RANK, INT_MAX),
    STRING(node), INT64(quiet_ms, 0), COUNT(slowdown_percent), STRING(text),
    BOOL(may_signal), BOOL(follows_failure), {0}};
#undef OWNER

#define OWNER last_collective
static const struct field last_collective_fields[] = {
    REQUIRED_STRING(rank_ranges), REQUIRED_STRING(text), {0}};
#undef OWNER

#define OWNER stack
const struct field stack_fields[] = {
    COUNT(attempt), COUNT(round), COUNT(state), INTS(ranks, 0, MAX_COUNT),
    STRING(place), STRING(frames), BOOL(spins), STRING(rank_ranges),
    STRING(nodes), STRING(summary), BOOL(suspect),
    STRUCTS(collectives, last_collective_fields), {0}};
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
