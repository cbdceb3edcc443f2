/*
 * The output is in Chrome's Trace Event Format, with one process for each node.
 */
#include "src/cmd/rankctl/timeline.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "src/cmd/rankctl/event_files.h"
#include "src/timeline/launcher_log.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

enum track {
    TRACK_ATTEMPTS = 1,
    TRACK_STALLS,
    TRACKS = TRACK_STALLS
};

/* A slice whose end has not been read yet. */
struct open_slice {
    char *name;
    double began;
    json_t *event;
};

struct trace {
    json_t *events;
    json_t *nodes; /* from name to number */
    int files;

    /* The rest describes the file that is being read. */
    int node;
    double latest;
    struct open_slice open[TRACKS + 1];
    double restart_began; /* or 0 */
};

static json_int_t microseconds(double seconds)
{
    return (json_int_t)(MAX(0, MIN(seconds, 1e11)) * 1e6);
}

static json_t *add(struct trace *trace, const char *phase, enum track track,
                   const char *name, json_t *details)
{
    json_t *event = xcheck(json_pack(
        "{ss ss si si sO}", "ph", phase, "name", name, "pid", trace->node,
        "tid", trace->files * TRACKS + track, "args", details));

    json_array_append_new(trace->events, event);
    return event;
}

static void add_label(struct trace *trace, const char *kind, enum track track,
                      const char *label)
{
    json_t *details = xcheck(json_pack("{ss}", "name", label));

    add(trace, "M", track, kind, details);
    json_decref(details);
}

static void add_slice(struct trace *trace, enum track track, const char *name,
                      double began, json_t *details)
{
    json_t *slice = add(trace, "X", track, name, details);
    json_int_t began_us = microseconds(began);

    json_object_set_new(slice, "ts", json_integer(began_us));
    json_object_set_new(slice, "dur",
                        json_integer(microseconds(trace->latest) - began_us));
}

static void add_instant(struct trace *trace, enum track track, char *name,
                        json_t *details)
{
    json_t *instant = add(trace, "i", track, name, details);

    json_object_set_new(instant, "ts",
                        json_integer(microseconds(trace->latest)));
    free(name);
}

static void end_slice(struct trace *trace, enum track track)
{
    struct open_slice *slice = &trace->open[track];

    if (slice->name)
        add_slice(trace, track, slice->name, slice->began, slice->event);
    free(slice->name);
    json_decref(slice->event);
    *slice = (struct open_slice){0};
}

static void begin_slice(struct trace *trace, enum track track, char *name,
                        double began, json_t *event)
{
    end_slice(trace, track);
    trace->open[track] = (struct open_slice){name, began, json_incref(event)};
}

/*
 * Returns a name such as "failure: rank 5 (node2)". The subject may lack the
 * rank, the node or both.
 */
static char *name_subject(const char *what, const json_t *subject)
{
    const json_t *rank = json_object_get(subject, "rank");
    const char *node = field_text(subject, "node");

    if (json_is_integer(rank))
        return xasprintf("%s: rank %lld (%s)", what, json_integer_value(rank),
                         node ? node : "?");
    return node ? xasprintf("%s: %s", what, node) : xstrdup(what);
}

static void begin_attempt(struct trace *trace, json_t *event)
{
    const json_t *cause = json_object_get(event, "cause");
    char *after =
        name_subject(field_text(cause, "kind") ? field_text(cause, "kind")
                                               : "a change of nodes",
                     cause);
    char *restart = xasprintf("restart after %s", after);

    if (trace->restart_began > 0)
        add_slice(trace, TRACK_ATTEMPTS, restart, trace->restart_began, event);
    trace->restart_began = 0;
    begin_slice(trace, TRACK_ATTEMPTS,
                xasprintf("attempt %lld", json_integer_value(json_object_get(
                                              event, "attempt"))),
                trace->latest, event);
    free(restart);
    free(after);
}

static void handle_event(struct trace *trace, const char *kind, json_t *event)
{
    const json_t *suspect = json_object_get(event, "suspect");
    double quiet = json_number_value(json_object_get(event, "quiet_seconds"));

    if (streq(kind, "attempt_began")) {
        begin_attempt(trace, event);
    } else if (streq(kind, "attempt_ended")) {
        end_slice(trace, TRACK_STALLS);
        end_slice(trace, TRACK_ATTEMPTS);
        trace->restart_began = trace->latest;
    } else if (streq(kind, "failure")) {
        add_instant(trace, TRACK_ATTEMPTS,
                    name_subject("failure", json_object_get(event, "cause")),
                    event);
    } else if (streq(kind, "stall_began")) {
        begin_slice(trace, TRACK_STALLS, name_subject("stall", suspect),
                    trace->latest - MAX(quiet, 0), event);
    } else if (streq(kind, "stall_ended")) {
        end_slice(trace, TRACK_STALLS);
    } else if (streq(kind, "straggler") || streq(kind, "mismatch")) {
        add_instant(trace, TRACK_STALLS, name_subject(kind, suspect), event);
    } else if (streq(kind, "bad_node")) {
        add_instant(trace, TRACK_ATTEMPTS,
                    name_subject("bad node", json_object_get(event, kind)),
                    event);
    } else if (streq(kind, "run_ended")) {
        add_instant(trace, TRACK_ATTEMPTS,
                    xasprintf("exit %lld", json_integer_value(json_object_get(
                                               event, "exit_code"))),
                    event);
    }
}

static void enter_node(struct trace *trace, const char *node)
{
    if (!json_object_get(trace->nodes, node))
        json_object_set_new(
            trace->nodes, node,
            json_integer((json_int_t)json_object_size(trace->nodes) + 1));
    trace->node = (int)json_integer_value(json_object_get(trace->nodes, node));
    add_label(trace, "process_name", TRACK_ATTEMPTS, node);
    add_label(trace, "thread_name", TRACK_ATTEMPTS, "attempts");
    add_label(trace, "thread_name", TRACK_STALLS, "stalls");
}

static void add_file(const char *path, json_t *events, void *arg)
{
    struct trace *trace = arg;
    json_t *event;
    size_t i;

    *trace = (struct trace){trace->events, trace->nodes, .files = trace->files};
    enter_node(trace, field_text(json_array_get(events, 0), "node"));
    json_array_foreach (events, i, event) {
        /* The wall clock may have been set back. */
        trace->latest = MAX(trace->latest, field_number(event, "time"));
        handle_event(trace, field_text(event, "event"), event);
    }
    end_slice(trace, TRACK_STALLS);
    end_slice(trace, TRACK_ATTEMPTS);
    trace->files++;
}

int timeline_print(char *const *paths)
{
    struct trace trace = {xcheck(json_array()), .nodes = xcheck(json_object())};
    bool good = event_files_read(paths, true, add_file, &trace);

    if (json_array_size(trace.events) > 0) {
        json_t *whole = xcheck(json_pack("{sO}", "traceEvents", trace.events));

        json_dumpf(whole, stdout, JSON_REAL_PRECISION(14));
        putchar('\n');
        json_decref(whole);
    } else if (good) {
        log_error(NO_EVENTS_TEXT);
        good = false;
    }
    json_decref(trace.nodes);
    json_decref(trace.events);
    return good && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
