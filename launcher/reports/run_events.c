#include "launcher/reports/run_events.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/reports/summary.h"
#include "launcher/reports/timeline_log.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define MAX_STRAGGLERS 1024

struct run_events {
    const struct plan *plan;
    struct timeline_log *timeline;
    int attempt;
    bool prints_for_run; /* for the launchers that share its output */
    json_t *findings;    /* the report's stragglers and mismatch */
    int mismatch_attempt;
};

struct run_events *run_events_create(const struct node_context *node,
                                     const char *log_folder)
{
    struct run_events *run_events = xcalloc(1, sizeof(*run_events));

    run_events->plan = node->plan;
    run_events->timeline = timeline_log_open(node, log_folder);
    run_events->findings =
        xcheck(json_pack("{s[] sn}", "stragglers", "mismatch"));
    run_events->mismatch_attempt = -1;
    return run_events;
}

static void record(const struct run_events *run_events, const char *event,
                   json_t *details)
{
    timeline_log_write(run_events->timeline, event, run_events->attempt,
                       xcheck(details));
}

void run_events_attempt_began(struct run_events *run_events,
                              const struct run_state *run)
{
    const struct placement *placement = &run->placement;
    bool after_failure = run->cause.blame != BLAME_STOPPED_BY_US;

    run_events->attempt = run->attempt;
    run_events->prints_for_run =
        plan_prints_for_run(run_events->plan, placement->index);
    record(run_events, "attempt_began",
           json_pack("{si si si so}", "world_size", placement->world_size,
                     "first_rank", placement->first_rank, "workers",
                     run_events->plan->workers, "cause",
                     after_failure ? summary_describe_cause(&run->cause)
                                   : json_null()));
}

void run_events_worker_failed(struct run_events *run_events,
                              const struct cause *failure)
{
    if (failure->blame != BLAME_STOPPED_BY_US)
        record(run_events, "failure",
               json_pack("{so}", "cause", summary_describe_cause(failure)));
}

void run_events_attempt_ended(struct run_events *run_events)
{
    record(run_events, "attempt_ended", json_object());
}

/* Returns whether the rank is new to the list. */
static bool note_straggler(struct run_events *run_events, json_t *straggler)
{
    json_t *known,
        *stragglers = json_object_get(run_events->findings, "stragglers");
    size_t i;

    json_array_foreach (stragglers, i, known)
        if (json_equal(json_object_get(known, "rank"),
                       json_object_get(straggler, "rank")) &&
            json_equal(json_object_get(known, "node"),
                       json_object_get(straggler, "node")))
            return false;
    return i < MAX_STRAGGLERS && json_array_append(stragglers, straggler) == 0;
}

static void print_stall(const struct run_events *run_events,
                        const struct stall_event *event)
{
    if (!event->text || !run_events->prints_for_run)
        return;

    int length = (int)strcspn(event->text, "\n");
    (event->kind == STALL_ENDED ? log_info : log_warning)("%.*s", length,
                                                          event->text);
    summary_print_lines(event->text + length + (event->text[length] == '\n'));
}

/* After a failover, the new coordinator finds the same mismatch again. */
static void note_mismatch(struct run_events *run_events,
                          const struct stall_event *event, json_t *mismatch)
{
    if (event->attempt == run_events->mismatch_attempt)
        return;
    run_events->mismatch_attempt = event->attempt;
    json_object_set_new(mismatch, "message", json_text(event->text));
    json_object_set(run_events->findings, "mismatch", mismatch);
    print_stall(run_events, event);
    record(run_events, "mismatch", json_pack("{sO}", "suspect", mismatch));
}

void run_events_stall(struct run_events *run_events,
                      const struct stall_event *event)
{
    json_t *subject = xcheck(json_pack(
        "{so so}", "rank",
        event->rank == NO_RANK ? json_null() : json_integer(event->rank),
        "node", json_text(event->node)));

    if (event->kind == STALL_STRAGGLER) {
        json_object_set_new(subject, "slowdown",
                            json_real(event->slowdown_percent / 100.0));
        if (note_straggler(run_events, subject)) {
            print_stall(run_events, event);
            record(run_events, "straggler",
                   json_pack("{sO}", "suspect", subject));
        }
    } else if (event->kind == STALL_MISMATCH) {
        note_mismatch(run_events, event, subject);
    } else if (event->kind == STALL_BEGAN) {
        print_stall(run_events, event);
        record(run_events, "stall_began",
               json_pack("{sf sO}", "quiet_seconds",
                         (double)event->quiet_ms / 1000, "suspect", subject));
    } else if (event->kind == STALL_ENDED) {
        print_stall(run_events, event);
        record(run_events, "stall_ended", json_object());
    }
    json_decref(subject);
}

void run_events_finish(struct run_events *run_events,
                       const struct run_state *verdict)
{
    record(run_events, "run_ended",
           json_pack("{si so}", "exit_code", verdict->cause.exit_code, "cause",
                     summary_describe_cause(&verdict->cause)));
    summary_write_report(run_events->plan, verdict, run_events->findings);
    timeline_log_close(run_events->timeline);
    json_decref(run_events->findings);
    free(run_events);
}
