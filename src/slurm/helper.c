#include "src/slurm/helper.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/slurm/capture.h"
#include "src/util/helper_program.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

#define HELPER "rankrun-slurm"

int slurm_helper_check(struct error *error)
{
    char *argv[] = {helper_program_find(HELPER), "ready", NULL};
    char *output = capture_output(argv, environ, NULL, true);
    int result = output ? 0 : error_set(error, "%s: %m", argv[0]);
    struct strv lines = {0};

    /* libslurm may complain of its config first, and still work. */
    strv_split(&lines, output ? output : "", "\n");
    if (output && !strv_contains(&lines, SLURM_HELPER_DONE)) {
        char *reason = strv_join(&lines, "; ");

        result = error_set(error, HELPER " does not start: %.400s",
                           *reason ? reason : "it gives no reason");
        free(reason);
    }
    strv_clear(&lines);
    free(output);
    free(argv[0]);
    return result;
}

char *slurm_helper_ask(const char *question, const char *subject)
{
    char *argv[] = {helper_program_find(HELPER), (char *)question,
                    (char *)subject, NULL};
    char *answer = capture_output(argv, environ, NULL, false);

    free(argv[0]);
    if (answer && *answer)
        return answer;
    free(answer);
    return NULL;
}

bool slurm_helper_job_status(const char *job, struct job_status *status)
{
    char *answer = slurm_helper_ask("status", job);
    struct strv fields = {0};
    int stage, left_seconds;

    strv_split(&fields, answer ? answer : "", " ");

    bool valid = fields.count == 3 &&
                 parse_int(fields.items[0], 0, JOB_IS_OTHER, &stage) &&
                 parse_int(fields.items[1], 0, INT_MAX, &left_seconds) &&
                 parse_bool(fields.items[2], &status->may_requeue);
    if (valid) {
        status->stage = (enum job_stage)stage;
        status->left_ms = (int64_t)left_seconds * 1000;
    }
    strv_clear(&fields);
    free(answer);
    return valid;
}

int slurm_helper_requeue(const char *job, struct error *error)
{
    char *answer = slurm_helper_ask("requeue", job);
    const char *reply = answer ? str_trim(answer) : "Slurm does not answer";
    int result =
        streq(reply, SLURM_HELPER_DONE) ? 0 : error_set(error, "%s", reply);

    free(answer);
    return result;
}
