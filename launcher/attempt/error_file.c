#include "launcher/attempt/error_file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "src/postmortem/postmortem.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

struct error_record {
    int rank;
    char *text;
    struct error_record *next;
};

const char *error_file_path(const struct plan *plan)
{
    const char *path = env_get(plan->process->env, "TORCHELASTIC_ERROR_FILE");

    return path && *path ? path : NULL;
}

void error_file_remove_old(const struct plan *plan)
{
    const char *path = error_file_path(plan);
    struct postmortem old;
    struct stat status;

    /*
     * Only a real error file is removed. Anything else is the user's, such as a
     * log or the link /dev/stderr.
     */
    postmortem_read(&old, NULL, path);
    if (path && old.message && lstat(path, &status) == 0 &&
        S_ISREG(status.st_mode))
        unlink(path);
    postmortem_clear(&old);
}

void error_records_add(struct error_records *records, int attempt, int rank,
                       char *text)
{
    if (attempt != records->attempt)
        error_records_clear(records);
    records->attempt = attempt;
    if (!text)
        return;

    struct error_record *record = xcalloc(1, sizeof(*record));
    record->rank = rank;
    record->text = text;
    LL_PREPEND(records->list, record);
}

void error_records_clear(struct error_records *records)
{
    struct error_record *record, *next;

    LL_FOREACH_SAFE (records->list, record, next) {
        free(record->text);
        free(record);
    }
    records->list = NULL;
}

void error_file_write(const struct plan *plan,
                      const struct error_records *records,
                      const struct run_state *verdict)
{
    const struct cause *cause = &verdict->cause;
    const char *path = error_file_path(plan);
    const struct error_record *record;

    if (cause->kind == CAUSE_NONE || verdict->attempt != records->attempt)
        return;
    LL_SEARCH_SCALAR(records->list, record, rank, cause->rank);
    if (record && postmortem_write_error_file(
                      path, record->text,
                      cause->signal ? -cause->signal : cause->exit_code) < 0)
        log_warning("cannot write TORCHELASTIC_ERROR_FILE, %s: %m", path);
}
