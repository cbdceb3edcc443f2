/*
 * Lists what went wrong in a job: failures, stalls and the findings of checks.
 */
#include <stdlib.h>
#include <string.h>

#include "src/cmd/rankctl/html/parts.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static void add(struct incidents *incidents, struct incident incident)
{
    incidents->items =
        xreallocarray(incidents->items, incidents->count + 1, sizeof(incident));
    incidents->items[incidents->count++] = incident;
}

static const char *after_first_line(const char *text)
{
    const char *end = text ? strchr(text, '\n') : NULL;

    return end && end[1] ? end + 1 : NULL;
}

/* Only the failed rank's own launcher has logged a Python traceback. */
static const char *find_stack(const struct logged_launch *launch,
                              const struct logged_attempt *attempt)
{
    const json_t *cause = logged_attempt_cause(attempt);
    const char *stack = field_text(attempt->outcome, "stack");
    json_t *event;
    size_t at;

    for (size_t i = 0; i < launch->count && cause && !stack; i++) {
        if (!streq(launch->launchers[i].node, field_text(cause, "node")))
            continue;
        json_array_foreach (launch->launchers[i].events, at, event)
            if (!stack && streq(field_text(event, "event"), "failure") &&
                field_int(event, "attempt") == attempt->number &&
                json_equal(
                    json_object_get(json_object_get(event, "cause"), "rank"),
                    json_object_get(cause, "rank")))
                stack = field_text(event, "stack");
    }
    return stack;
}

static const char *name_kind(const json_t *cause)
{
    const char *kind = field_text(cause, "kind");

    return !cause                     ? "restart"
           : streq(kind, "hang")      ? "hang"
           : streq(kind, "node_lost") ? "lost node"
           : streq(kind, "oom")       ? "out of memory"
                                      : "failure";
}

static void add_outcomes(struct incidents *incidents,
                         const struct logged_launch *launch)
{
    for (size_t i = 0; i < launch->log.attempt_count; i++) {
        const struct logged_attempt *attempt = &launch->log.attempts[i];
        const json_t *cause = logged_attempt_cause(attempt);
        const char *stack = find_stack(launch, attempt);

        if (cause || i + 1 < launch->log.attempt_count)
            add(incidents,
                (struct incident){
                    .time = launcher_log_stop_of(&launch->log, i),
                    .kind = name_kind(cause),
                    .ends_attempt = true,
                    .attempt = attempt->number,
                    .node = field_int(cause, "failed_ranks") > 0
                                ? NULL
                                : field_text(cause, "node"),
                    .text = summary_describe_outcome(launch, i),
                    .details = after_first_line(field_text(cause, "message")),
                    .stack = stack});
    }
}

/* A log may lack the message, and a suspect its rank. */
static void add_finding(struct incidents *incidents, const char *kind,
                        double time, const json_t *event)
{
    const json_t *suspect = json_object_get(event, "suspect");
    const char *node = field_text(suspect, "node");
    const char *message = field_text(event, "message")
                              ? field_text(event, "message")
                              : field_text(suspect, "message");
    struct strbuf text;

    strbuf_open(&text);
    if (message)
        fprintf(text.stream, "%.*s", (int)strcspn(message, "\n"), message);
    else if (node)
        fprintf(text.stream, "rank %d (%s)", field_int(suspect, "rank"), node);
    else
        fputs("the evidence names no rank", text.stream);
    if (field_number(suspect, "slowdown") > 0)
        fprintf(text.stream, " takes %.2f times as long as usual",
                field_number(suspect, "slowdown"));
    add(incidents, (struct incident){.time = time,
                                     .kind = kind,
                                     .attempt = field_int(event, "attempt"),
                                     .node = node,
                                     .text = strbuf_close(&text),
                                     .stack = after_first_line(message)});
}

/* A stall that ended the attempt is listed as its cause. */
static void add_stalls(struct incidents *incidents,
                       const struct launcher_log *log)
{
    for (size_t i = 0; i < log->stall_count; i++) {
        const struct logged_stall *stall = &log->stalls[i];
        bool is_cause = false;

        for (size_t j = 0; j < log->attempt_count; j++)
            is_cause |=
                log->attempts[j].number == field_int(stall->event, "attempt") &&
                stall->began + 1 > log->attempts[j].last_step &&
                streq(
                    field_text(logged_attempt_cause(&log->attempts[j]), "kind"),
                    "hang");
        if (!is_cause)
            add_finding(incidents, "stall", stall->began, stall->event);
    }
}

/* Every launcher logs these, so each is taken only once. */
static void add_warnings(struct incidents *incidents,
                         const struct logged_launch *launch)
{
    json_t *seen = xcheck(json_object()), *event;
    size_t at;

    for (size_t i = 0; i < launch->count; i++) {
        json_array_foreach (launch->launchers[i].events, at, event) {
            const char *kind = field_text(event, "event");
            bool is_straggler = streq(kind, "straggler");

            if (!is_straggler && !streq(kind, "mismatch"))
                continue;

            char *key =
                xasprintf("%s %d %d", kind, field_int(event, "attempt"),
                          field_int(json_object_get(event, "suspect"), "rank"));
            if (!json_object_get(seen, key))
                add_finding(incidents,
                            is_straggler ? "straggler" : "out of step",
                            field_number(event, "time"), event);
            json_object_set_new(seen, key, json_true());
            free(key);
        }
    }
    json_decref(seen);
}

/* A lost node is an incident already, as the cause of its attempt's end. */
static void add_bad_nodes(struct incidents *incidents,
                          const struct logged_job *job)
{
    json_t *events = summary_bad_nodes(job), *event;
    const char *key;

    json_object_foreach (events, key, event) {
        const json_t *entry = json_object_get(event, "bad_node");

        if (!streq(field_text(entry, "kind"), "node_lost"))
            add(incidents,
                (struct incident){
                    .time = field_number(event, "time"),
                    .kind = "bad node",
                    .attempt = field_int(event, "attempt"),
                    .node = field_text(entry, "node"),
                    .text = xasprintf("%s: %s", field_text(entry, "node"),
                                      field_text(entry, "reason"))});
    }
    json_decref(events);
}

static int compare_incidents(const void *one, const void *other)
{
    const struct incident *a = one, *b = other;

    return (a->time > b->time) - (a->time < b->time);
}

struct incidents incidents_find(const struct logged_job *job)
{
    struct incidents incidents = {0};

    for (size_t i = 0; i < job->count; i++) {
        add_outcomes(&incidents, &job->launches[i]);
        add_stalls(&incidents, &job->launches[i].log);
        add_warnings(&incidents, &job->launches[i]);
    }
    add_bad_nodes(&incidents, job);
    if (incidents.count > 0)
        qsort(incidents.items, incidents.count, sizeof(*incidents.items),
              compare_incidents);
    return incidents;
}

void incidents_clear(struct incidents *incidents)
{
    for (size_t i = 0; i < incidents->count; i++)
        free(incidents->items[i].text);
    free(incidents->items);
}
