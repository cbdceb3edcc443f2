#include "src/cmd/rankctl/job_summary.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

struct label time_label(const char *format, double time)
{
    struct label label = {"?"};
    time_t whole = (time_t)MIN(MAX(time, 0), 1e11);
    struct tm local;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (localtime_r(&whole, &local))
        strftime(label.text, sizeof(label.text), format, &local);
#pragma GCC diagnostic pop
    return label;
}

static void add_gpu_hours(struct time_rows *rows,
                          const struct logged_launcher *launcher)
{
    struct periods periods = time_split_periods(&launcher->log);

    rows->has_gpus |= launcher->gpus > 0;
    for (size_t i = 0; i < periods.count; i++) {
        const struct period *period = &periods.items[i];

        rows->items[period->standby ? ROW_SPARES : (int)period->use]
            .gpu_hours +=
            (period->ended - period->began) * launcher->gpus / 3600;
    }
    free(periods.items);
}

struct time_rows summary_time_rows(const struct logged_job *job)
{
    struct time_rows rows = {.count = TIME_USE_COUNT};
    struct time_row *between = &rows.items[ROW_BETWEEN_LAUNCHES];
    struct time_split split = {0};
    double reached = job->began, total = 0;

    for (size_t i = 0; i < job->count; i++) {
        const struct logged_launch *launch = &job->launches[i];

        time_split_add(&split, &launch->log, NOT_YET);
        between->seconds += MAX(launch->log.began - reached, 0);
        reached = MAX(reached, launch->log.ended);
        for (size_t j = 0; j < launch->count; j++)
            add_gpu_hours(&rows, &launch->launchers[j]);
    }
    for (int use = 0; use < TIME_USE_COUNT; use++) {
        rows.items[use].name = time_use_names[use];
        rows.items[use].use = use;
        rows.items[use].seconds = split.seconds[use];
    }
    if (rows.items[ROW_SPARES].gpu_hours > 0)
        rows.items[rows.count++] =
            (struct time_row){"spare nodes", ROW_SPARES,
                              .gpu_hours = rows.items[ROW_SPARES].gpu_hours};
    if (between->seconds > 0)
        rows.items[rows.count++] =
            (struct time_row){"between launches", ROW_BETWEEN_LAUNCHES,
                              .seconds = between->seconds};
    for (struct time_row *row = rows.items; row < rows.items + rows.count;
         row++)
        total += row->share = rows.has_gpus ? row->gpu_hours : row->seconds;
    for (int i = 0; i < rows.count && total > 0; i++)
        rows.items[i].share /= total;
    return rows;
}

struct label time_row_time(const struct time_row *row)
{
    return row->use == ROW_SPARES ? (struct label){"-"}
                                  : seconds_label(row->seconds);
}

struct label time_row_gpu_hours(const struct time_row *row)
{
    struct label label = {"-"};

    if (row->use != ROW_BETWEEN_LAUNCHES)
        snprintf(label.text, sizeof(label.text), "%.*f",
                 row->gpu_hours < 1 ? 3 : 1, row->gpu_hours);
    return label;
}

char *summary_title(const struct logged_job *job)
{
    const struct logged_launch *last = &job->launches[job->count - 1];
    struct strbuf title;
    size_t attempts = 0;

    for (size_t i = 0; i < job->count; i++)
        attempts += job->launches[i].log.attempt_count;
    strbuf_open(&title);
    fputs(job->name, title.stream);
    if (last->launchers->script)
        fprintf(title.stream, " (%s)", last->launchers->script);
    fprintf(title.stream, ": %zu attempt%s", attempts,
            str_plural((long)attempts));
    if (job->count > 1)
        fprintf(title.stream, " in %zu launches", job->count);
    if (last->log.has_verdict)
        fprintf(title.stream, ", exit %d", last->log.exit_code);
    else if (last->log.attempt_count > 0 &&
             json_object_get(
                 last->log.attempts[last->log.attempt_count - 1].outcome,
                 "held"))
        fputs(", held since its last event", title.stream);
    else
        fputs(", still running or killed", title.stream);
    return strbuf_close(&title);
}

char *summary_extent(const struct logged_job *job)
{
    json_t *nodes = xcheck(json_object());

    for (size_t i = 0; i < job->count; i++)
        for (size_t j = 0; j < job->launches[i].count; j++)
            json_object_set_new(nodes, job->launches[i].launchers[j].node,
                                json_true());

    size_t count = json_object_size(nodes);
    json_decref(nodes);
    return xasprintf("%s to %s (%s), on %zu node%s",
                     time_label("%F %T", job->began).text,
                     time_label("%F %T", job->ended).text,
                     seconds_label(job->ended - job->began).text, count,
                     str_plural((long)count));
}

/* Returns a text such as "rank 5 (node2): train.py:88: ValueError: empty". */
static char *describe_cause(const json_t *cause)
{
    const char *kind = field_text(cause, "kind"),
               *node = field_text(cause, "node");
    const char *message = field_text(cause, "message");
    /* The message of any other kind says who is to blame. */
    bool is_exit = json_is_integer(json_object_get(cause, "rank")) &&
                   !streq(kind, "hang") && !streq(kind, "mismatch");
    struct strbuf text;

    strbuf_open(&text);
    if (field_int(cause, "failed_ranks") > 0)
        fprintf(text.stream, "%d ranks: ", field_int(cause, "failed_ranks"));
    else if (is_exit)
        fprintf(text.stream, "rank %d (%s): ", field_int(cause, "rank"),
                node ? node : "?");
    if (is_exit && field_text(cause, "file"))
        fprintf(text.stream, "%s:%d: ", field_text(cause, "file"),
                field_int(cause, "line"));
    if (message)
        fprintf(text.stream, "%.*s", (int)strcspn(message, "\n"), message);
    return strbuf_close(&text);
}

char *summary_describe_outcome(const struct logged_launch *launch, size_t index)
{
    const struct logged_attempt *attempt = &launch->log.attempts[index];
    const json_t *cause = logged_attempt_cause(attempt);

    if (cause)
        return describe_cause(cause);
    if (json_object_get(attempt->outcome, "restarted_by_hand"))
        return xstrdup("rankctl restart");
    if (index + 1 < launch->log.attempt_count)
        return xstrdup("a change of nodes");
    return xstrdup(launch->log.has_verdict ? "every worker exited 0"
                                           : "no end was logged");
}

static void add_bad_nodes(json_t *latest, const json_t *events)
{
    json_t *event;
    size_t at;

    json_array_foreach (events, at, event) {
        const json_t *entry = json_object_get(event, "bad_node");

        if (!field_text(entry, "node") || !field_text(entry, "kind") ||
            !field_text(entry, "action") || !field_text(entry, "reason"))
            continue;

        char *key = xasprintf("%s %s", field_text(entry, "node"),
                              field_text(entry, "kind"));
        if (field_number(event, "time") >=
            field_number(json_object_get(latest, key), "time"))
            json_object_set(latest, key, event);
        free(key);
    }
}

json_t *summary_bad_nodes(const struct logged_job *job)
{
    json_t *latest = xcheck(json_object());

    for (size_t i = 0; i < job->count; i++)
        for (size_t j = 0; j < job->launches[i].count; j++)
            add_bad_nodes(latest, job->launches[i].launchers[j].events);
    return latest;
}
