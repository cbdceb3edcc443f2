#include "launcher/reports/report.h"

#include <stdlib.h>
#include <string.h>

#include "src/slurm/hostlist.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define REPORT_VERSION 1
/* This many digits give a Unix time to the millisecond. */
#define PRECISION 13

static json_t *number_if(bool known, int number)
{
    return known ? json_integer(number) : json_null();
}

json_t *report_describe_cause(const struct cause *cause)
{
    if (cause->kind == CAUSE_NONE)
        return json_null();

    char *ending = cause_ending(cause);
    json_t *object = json_pack(
        "{ss so so so so so so so}", "kind", cause_kind_name(cause->kind),
        "rank", number_if(cause->rank != NO_RANK, cause->rank), "node",
        json_text(cause->node), "message",
        json_text(cause->message ? cause->message : ending), "local_rank",
        number_if(cause->rank != NO_RANK, cause->local_rank), "signal",
        number_if(cause->signal, cause->signal), "file", json_text(cause->file),
        "line", number_if(cause->file, cause->line));
    if (cause_is_on_most_ranks(cause))
        json_object_set_new(object, "failed_ranks",
                            json_integer(cause->failed_ranks));
    if (cause->finding)
        json_object_set_new(object, "finding", json_text(cause->finding));
    if (cause->program_xid)
        json_object_set_new(object, "program_xid",
                            json_text(cause->program_xid));
    free(ending);
    return object;
}

static json_t *seconds_if(bool known, double seconds)
{
    return known ? json_real((double)(int64_t)(seconds * 1000 + 0.5) / 1000)
                 : json_null();
}

static json_t *describe_nodes(const struct logged_attempt *attempt)
{
    const char *folded = json_string_value(attempt->node_list);
    struct strv names = {0};
    json_t *nodes = folded && hostlist_expand(folded, &names)
                        ? xcheck(json_array())
                        : json_null();

    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(nodes, json_text(names.items[i]));
    strv_clear(&names);
    return nodes;
}

static json_t *describe_attempts(const struct launcher_log *log)
{
    json_t *attempts = xcheck(json_array());

    for (size_t i = 0; i < log->attempt_count; i++) {
        const struct logged_attempt *attempt = &log->attempts[i];
        json_t *cause = logged_attempt_cause(attempt);
        double ended = launcher_log_stop_of(log, i);

        json_array_append_new(
            attempts,
            json_pack("{si so so so so sI si so sO sb}", "attempt",
                      attempt->number, "began",
                      seconds_if(true, attempt->began), "first_step",
                      seconds_if(attempt->steps > 0, attempt->first_step),
                      "ended", seconds_if(true, ended), "seconds",
                      seconds_if(true, ended - attempt->began), "steps",
                      (json_int_t)attempt->steps, "world_size",
                      attempt->world_size, "nodes", describe_nodes(attempt),
                      "cause", cause ? cause : json_null(), "restarted_by_hand",
                      json_is_true(json_object_get(attempt->outcome,
                                                   "restarted_by_hand"))));
    }
    return attempts;
}

static json_t *describe_split(const struct time_split *split)
{
    static const char *const keys[TIME_USE_COUNT] = {
        [TIME_STARTUP] = "startup", [TIME_TRAINING] = "training",
        [TIME_STALLS] = "stalls",   [TIME_RESTARTS] = "restarts",
        [TIME_WAITING] = "waiting",
    };
    json_t *object = xcheck(
        json_pack("{so}", "total", seconds_if(true, time_split_total(split))));

    for (int use = 0; use < TIME_USE_COUNT; use++)
        json_object_set_new(object, keys[use],
                            seconds_if(true, split->seconds[use]));
    return object;
}

void report_mark_local_verdict(json_t *object, const struct run_state *verdict)
{
    if (verdict->made_alone)
        json_object_set_new(object, "made_alone", json_true());
    if (verdict->removed)
        json_object_set_new(object, "left_run", json_true());
}

json_t *report_read(const struct plan *plan)
{
    const char *path = plan_text(plan, OPT_REPORT);

    /* Reading a FIFO or a terminal would block. */
    if (!path || file_is_special(path))
        return NULL;
    return json_load_file(path, JSON_ALLOW_NUL, NULL);
}

/* Whether a launcher that shares the file has put the run's verdict there. */
static bool has_verdict_of_run(const struct plan *plan, const json_t *at_start)
{
    json_t *report = report_read(plan);
    bool has_verdict = report && !json_equal(report, at_start) &&
                       !json_object_get(report, "made_alone") &&
                       !json_object_get(report, "left_run");

    json_decref(report);
    return has_verdict;
}

void report_write(const struct plan *plan, const struct run_state *verdict,
                  const struct launcher_log *log,
                  const struct time_split *split, json_t *findings,
                  const json_t *at_start)
{
    const char *path = plan_text(plan, OPT_REPORT);

    if (!path)
        return;
    /*
     * A node that is cut off may give up long after the others have ended. Its
     * own verdict must not replace theirs.
     */
    if ((verdict->made_alone || verdict->removed) &&
        has_verdict_of_run(plan, at_start))
        return;

    json_t *report = xcheck(
        json_pack("{si so si si si so}", "version", REPORT_VERSION, "run_id",
                  json_text(plan_text(plan, OPT_RDZV_ID)), "world_size",
                  verdict->placement.world_size, "exit_code",
                  verdict->cause.exit_code, "restarts", verdict->attempt,
                  "cause", report_describe_cause(&verdict->cause)));
    report_mark_local_verdict(report, verdict);
    json_object_update(report, findings);
    json_object_set_new(report, "seconds", describe_split(split));
    json_object_set_new(report, "attempts", describe_attempts(log));

    char *text = xcheck(json_dumps(report, JSON_REAL_PRECISION(PRECISION)));
    char *line = xasprintf("%s\n", text);

    if (file_replace(path, line, strlen(line)) < 0)
        log_warning("cannot write the report %s: %m", path);
    free(line);
    free(text);
    json_decref(report);
}
