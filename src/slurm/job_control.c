#include "slurm/job_control.h"

#include <limits.h>
#include <stdlib.h>

#include "slurm/helper.h"
#include "util/parse.h"
#include "util/strv.h"
#include "util/text.h"

bool job_get_status(const char *job, struct job_status *status)
{
    char *answer = slurm_helper_ask("status", job);
    struct strv words = {0};
    int stage, left_seconds;

    strv_split(&words, answer ? answer : "", " ");

    bool valid = words.count == 3 &&
                 parse_int(words.items[0], 0, JOB_IS_OTHER, &stage) &&
                 parse_int(words.items[1], 0, INT_MAX, &left_seconds) &&
                 parse_bool(words.items[2], &status->may_requeue);
    if (valid) {
        status->stage = (enum job_stage)stage;
        status->left_ms = (int64_t)left_seconds * 1000;
    }
    strv_clear(&words);
    free(answer);
    return valid;
}

static int request(const char *action, const char *subject, struct error *error)
{
    char *answer = slurm_helper_ask(action, subject);
    const char *outcome = answer ? text_trim(answer) : "Slurm does not answer";
    int result = text_equal(outcome, JOB_CONTROL_DONE)
                     ? 0
                     : error_set(error, "%s", outcome);

    free(answer);
    return result;
}

int job_nudge_step(const char *step, struct error *error)
{
    return request("nudge", step, error);
}

int job_requeue(const char *job, struct error *error)
{
    return request("requeue", job, error);
}
