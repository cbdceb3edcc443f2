#include "src/cmd/rankctl/summary.h"

#include <stdlib.h>

#include "src/cmd/rankctl/html/page.h"
#include "src/cmd/rankctl/job_summary.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/table.h"
#include "src/util/xalloc.h"

#define FULL_BAR "########################################"
#define OUTCOME_MAX_BYTES 160

static void print_and_free(char *line)
{
    table_print_line(line);
    free(line);
}

static void print_bars(const struct logged_job *job)
{
    struct time_rows rows = summary_time_rows(job);
    struct strv cells = {0};

    strv_split(&cells,
               rows.has_gpus ? "SPENT ON,TIME,GPU-HOURS,SHARE"
                             : "SPENT ON,TIME,SHARE",
               ",");

    size_t columns = cells.count;
    for (const struct time_row *row = rows.items; row < rows.items + rows.count;
         row++) {
        int length = (int)(row->share * (sizeof(FULL_BAR) - 1) + 0.5);

        strv_push(&cells, row->name);
        strv_push(&cells, time_row_time(row).text);
        if (rows.has_gpus)
            strv_push(&cells, time_row_gpu_hours(row).text);
        strv_pushf(&cells, "%3.0f%%%s%.*s", row->share * 100, length ? " " : "",
                   length, FULL_BAR);
    }
    table_print(&cells, columns);
}

static void print_attempts(const struct logged_job *job)
{
    struct strv cells = {0};

    strv_split(&cells, "ATTEMPT,BEGAN,LASTED,RANKS,STEPS,ENDED BY", ",");

    size_t columns = cells.count;
    for (size_t i = 0; i < job->count; i++) {
        const struct launcher_log *log = &job->launches[i].log;

        for (size_t j = 0; j < log->attempt_count; j++) {
            const struct logged_attempt *attempt = &log->attempts[j];

            strv_pushf(&cells, "%d", attempt->number);
            strv_push(&cells, time_label("%F %T", attempt->began).text);
            strv_push(&cells, seconds_label(launcher_log_stop_of(log, j) -
                                            attempt->began)
                                  .text);
            strv_pushf(&cells, "%d", attempt->world_size);
            strv_take(&cells, log->has_steps
                                  ? xasprintf("%lld", (long long)attempt->steps)
                                  : xstrdup("-"));
            str_truncate(strv_take(&cells, summary_describe_outcome(
                                               &job->launches[i], j)),
                         OUTCOME_MAX_BYTES);
        }
    }
    table_print(&cells, columns);
}

static void print_bad_nodes(const struct logged_job *job)
{
    static const char *const fields[] = {"node", "action", "reason"};
    json_t *events = summary_bad_nodes(job), *event;
    struct strv cells = {0};
    const char *key;

    if (json_object_size(events) > 0) {
        putchar('\n');
        strv_split(&cells, "BAD NODE,ACTION,REASON", ",");
    }
    json_object_foreach (events, key, event)
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            strv_push(&cells, field_text(json_object_get(event, "bad_node"),
                                         fields[i]));
    table_print(&cells, COUNT_OF(fields));
    json_decref(events);
}

static void print_text(const struct logged_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        fputs(i > 0 ? "\n\n" : "", stdout);
        print_and_free(summary_title(&jobs->items[i]));
        print_and_free(summary_extent(&jobs->items[i]));
        putchar('\n');
        print_bars(&jobs->items[i]);
        putchar('\n');
        print_attempts(&jobs->items[i]);
        print_bad_nodes(&jobs->items[i]);
    }
}

int summary_print(const struct arguments *arguments)
{
    struct logged_jobs jobs;
    bool good = logged_jobs_read(&jobs, arguments, true);

    if (jobs.count > 0)
        (arguments->given[FLAG_HTML] ? page_print : print_text)(&jobs);
    else if (good)
        logged_jobs_explain_none(arguments);
    good &= jobs.count > 0;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("cannot write the summary: %m");
        good = false;
    }
    logged_jobs_clear(&jobs);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
