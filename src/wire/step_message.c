#include "src/wire/step_message.h"

#include "src/slurm/job_status.h"
#include "src/wire/fields.h"

/* clang-format off */
#define OWNER step_result
const struct field step_result_fields[] = {
    INT(exit_code, 0, 255), COUNT(attempt),
    INT(certainty, 0, CERTAINTY_CERTAIN), INT(nodes, 1, MAX_NODES), {0}};
#undef OWNER

#define OWNER relayed_signal
const struct field relayed_signal_fields[] = {
    INT(number, 1, MAX_SIGNAL), COUNT(window_ms), {0}};
#undef OWNER

#define OWNER job_request
const struct field job_request_fields[] = {BOOL(requeue), STRING(excluded), {0}};
#undef OWNER

#define OWNER job_answer
const struct field job_answer_fields[] = {
    STRING(problem), INT(stage, 0, JOB_IS_OTHER), INT64(left_ms, 0),
    BOOL(may_requeue), {0}};
#undef OWNER

#define OWNER task_failure
const struct field task_failure_fields[] = {
    REQUIRED_STRING(node), COUNT(task), COUNT(node_id), {0}};
/* clang-format on */
