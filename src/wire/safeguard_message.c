#include "src/wire/safeguard_message.h"

#include <signal.h>

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER safeguard_report
const struct field safeguard_fields[] = {
    COUNT(attempt), BOOL(has_group), INT(lone_ranks, 0, MAX_WORKERS_PER_NODE),
    INT(unhandled_signal, 0, NSIG - 1), STRING(warning), {0}};
/* clang-format on */
