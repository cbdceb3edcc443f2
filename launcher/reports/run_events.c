#include "launcher/reports/run_events.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "launcher/reports/console.h"
#include "launcher/reports/report.h"
#include "launcher/reports/system_log.h"
#include "launcher/reports/timeline_log.h"
#include "src/member/member.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define MAX_STRAGGLERS 1024
/*
 * We keep only the latest attempts, and the time of earlier ones still counts.
 */
#define MAX_ATTEMPTS_IN_REPORT 1000
#define MAX_ATTEMPTS_WITHOUT_REPORT 20
/*
 * Rank 0's launcher logs its steps often enough for a plot. The others log them
 * only to show that they are alive.
 */
#define STEP_SAMPLES_PER_ATTEMPT 100
#define STEP_INTERVAL_MIN_MS 500
#define STEP_INTERVAL_MAX_MS 60000
#define OTHER_LAUNCHERS_FACTOR 10

struct own_steps {
    int64_t count, first_ms, last_ms;
    int64_t recorded, recorded_ms;
};

struct run_events {
    const struct node_context *node;
    struct message latest; /* the coordinator's last run_state */
    struct console_state console;
    struct timeline_log *timeline;
    double began; /* in Unix seconds */
    struct launcher_log log;
    struct time_split split; /* until the end, only of forgotten attempts */
    int attempt;
    struct own_steps steps;
    json_t *findings; /* the report's stragglers, mismatch and bad_nodes */
    struct bad_node_list bad_nodes;
    int mismatch_attempt;
    json_t *report_at_start;
};

/* Our own copy of the log is not misled if the wall clock jumps. */
static void record(struct run_events *run_events, const char *event,
                   json_t *details)
{
    struct launcher_log *log = &run_events->log;
    int64_t age_ms = clock_now_ms() - run_events->node->started_ms;

    timeline_log_write(run_events->timeline, event, run_events->attempt,
                       xcheck(details));
    json_object_set_new(details, "event", json_string(event));
    json_object_set_new(details, "attempt", json_integer(run_events->attempt));
    /* The report has no stacks. */
    json_object_del(details, "stack");
    launcher_log_add(log, run_events->began + (double)age_ms / 1000, details);
    json_decref(details);
    if (log->attempt_count > (plan_text(run_events->node->plan, OPT_REPORT)
                                  ? MAX_ATTEMPTS_IN_REPORT
                                  : MAX_ATTEMPTS_WITHOUT_REPORT)) {
        time_split_add(&run_events->split, log, log->attempts[1].began);
        launcher_log_forget_first(log);
    }
}

/* Each of a node's GPUs is counted by only one of its tasks. */
static int count_gpus(const struct plan *plan)
{
    const struct plan_gpus *gpus = &plan->gpus;

    if (!plan->slurm.id)
        return MIN(plan->process->count_devices(DEVICE_GPU, plan->process->env),
                   plan->workers);
    if (plan->slurm.own_gpus)
        return plan->slurm.own_gpus;
    return gpus->are_divided ? gpus->own : plan->task == 0 ? gpus->count : 0;
}

/* Returns the job's id as squeue shows it, such as 55_0, or null. */
static json_t *name_array_element(const struct plan *plan)
{
    const char *array = env_get(plan->process->env, "SLURM_ARRAY_JOB_ID");
    const char *index = env_get(plan->process->env, "SLURM_ARRAY_TASK_ID");
    char *text = array && index ? xasprintf("%s_%s", array, index) : NULL;
    json_t *name = json_text(text);

    free(text);
    return name;
}

struct run_events *run_events_create(const struct node_context *node,
                                     const char *log_folder)
{
    const struct plan *plan = node->plan;
    struct run_events *run_events = xcalloc(1, sizeof(*run_events));
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    run_events->node = run_events->console.node = node;
    run_events->began = (double)now.tv_sec + (double)now.tv_nsec / 1e9 -
                        (double)(clock_now_ms() - node->started_ms) / 1000;
    run_events->timeline = timeline_log_open(node, log_folder);
    run_events->findings =
        xcheck(json_pack("{s[] sn}", "stragglers", "mismatch"));
    run_events->mismatch_attempt = -1;
    run_events->report_at_start = report_read(plan);
    record(run_events, "launcher_began",
           json_pack(
               "{so so so si si}", "job", json_text(plan->enclosing_job.id),
               "array_element", name_array_element(plan), "script",
               json_text(basename(plan->command.items[0])), "task", plan->task,
               "gpus", run_events->timeline ? count_gpus(plan) : 0));
    return run_events;
}

static void record_steps(struct run_events *run_events,
                         struct step_totals totals)
{
    if (totals.steps > 0)
        record(run_events, "steps",
               json_pack("{sI sf sf}", "steps", (json_int_t)totals.steps,
                         "first_step_age", (double)totals.first_age_ms / 1000,
                         "last_step_age", (double)totals.last_age_ms / 1000));
}

static void record_own_steps(struct run_events *run_events)
{
    struct own_steps *steps = &run_events->steps;
    int64_t now_ms = clock_now_ms();

    if (steps->count > steps->recorded)
        record_steps(run_events, (struct step_totals){steps->count,
                                                      now_ms - steps->first_ms,
                                                      now_ms - steps->last_ms});
    steps->recorded = steps->count;
    steps->recorded_ms = now_ms;
}

/* A spare has no steps of its own, and another node may have made more. */
static void record_steps_of_run(struct run_events *run_events,
                                const struct run_state *run)
{
    if (run->steps.steps <= run_events->steps.count)
        return;
    record_steps(run_events, run->steps);
    run_events->steps.count = run_events->steps.recorded = run->steps.steps;
}

void run_events_stepped(struct run_events *run_events, int64_t count)
{
    struct own_steps *steps = &run_events->steps;

    if (count <= steps->count)
        return;
    steps->last_ms = clock_now_ms();
    if (steps->first_ms == 0)
        steps->first_ms = steps->last_ms;
    steps->count = count;

    int64_t interval_ms =
        MIN(MAX((steps->last_ms - steps->first_ms) / STEP_SAMPLES_PER_ATTEMPT,
                STEP_INTERVAL_MIN_MS),
            STEP_INTERVAL_MAX_MS);
    if (run_events->latest.run_state.placement.first_rank > 0)
        interval_ms *= OTHER_LAUNCHERS_FACTOR;
    if (steps->recorded == 0 ||
        steps->last_ms - steps->recorded_ms >= interval_ms)
        record_own_steps(run_events);
}

static json_t *describe_cause(const struct cause *cause)
{
    json_t *details =
        xcheck(json_pack("{so}", "cause", report_describe_cause(cause)));

    if (cause->kind != CAUSE_NONE && cause->traceback)
        json_object_set_new(details, "stack", json_text(cause->traceback));
    return details;
}

/* A worker that died of our own stop is not why the run restarts. */
static json_t *describe_restart(const struct run_state *run)
{
    return describe_cause(run->cause.blame == BLAME_STOPPED_BY_US
                              ? &(struct cause){0}
                              : &run->cause);
}

static json_t *with_flag(json_t *details, const char *key, bool is_set)
{
    if (is_set)
        json_object_set_new(details, key, json_true());
    return details;
}

static void record_start(struct run_events *run_events, const char *event,
                         const struct run_state *run, json_t *details)
{
    json_object_del(details, "stack");
    json_object_set_new(details, "world_size",
                        json_integer(run->placement.world_size));
    json_object_set_new(details, "node_list", json_text(run->node_list));
    run_events->attempt = run->attempt;
    run_events->steps = (struct own_steps){0};
    record(run_events, event, details);
}

void run_events_attempt_began(struct run_events *run_events,
                              const struct run_state *run)
{
    json_t *details = describe_restart(run);

    json_object_set_new(details, "first_rank",
                        json_integer(run->placement.first_rank));
    json_object_set_new(details, "workers",
                        json_integer(run_events->node->plan->workers));
    record_start(run_events, "attempt_began", run, details);
}

static bool is_logged(const struct run_events *run_events, int attempt)
{
    return run_events->log.attempt_count > 0 && run_events->attempt == attempt;
}

static bool is_idle(const struct run_state *run)
{
    return run->hold_ms > 0 || run->waits_for_nodes;
}

static void record_change(struct run_events *run_events,
                          const struct run_state *before,
                          const struct run_state *run)
{
    if (run->phase < PHASE_STOPPING && run->attempt > before->attempt &&
        is_logged(run_events, run->attempt - 1)) {
        record_steps_of_run(run_events, run);
        record(run_events, "restart_began",
               with_flag(describe_restart(run), "restarted_by_hand",
                         run->restarted_by_hand));
    }
    if (run->phase == PHASE_RUNNING && run->standby &&
        !is_logged(run_events, run->attempt))
        record_start(run_events, "standby_began", run, xcheck(json_object()));
    if (run->phase != PHASE_STOPPING || !is_logged(run_events, run->attempt))
        return;
    record_steps_of_run(run_events, run);
    if (before->phase != PHASE_STOPPING)
        record(run_events, "stop_began", json_object());
    if (is_idle(run) && !is_idle(before))
        record(run_events, "wait_began",
               with_flag(describe_restart(run), "held", run->hold_ms > 0));
}

void run_events_follow(struct run_events *run_events,
                       const struct message *message, enum auth_method method)
{
    const struct run_state *run = &run_events->latest.run_state;
    /* Only its numbers may be read, since the update frees its strings. */
    struct run_state before = *run;

    run_state_update(&run_events->latest, *message);
    console_follow_run(&run_events->console, &before, run, method);
    record_change(run_events, &before, run);
}

void run_events_worker_failed(struct run_events *run_events,
                              const struct cause *failure)
{
    if (failure->blame != BLAME_STOPPED_BY_US)
        record(run_events, "failure", describe_cause(failure));
}

void run_events_attempt_ended(struct run_events *run_events)
{
    record_own_steps(run_events);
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

/* After a failover, the new coordinator finds the same mismatch again. */
static void note_mismatch(struct run_events *run_events,
                          const struct stall_event *event, json_t *mismatch)
{
    if (event->attempt == run_events->mismatch_attempt)
        return;
    run_events->mismatch_attempt = event->attempt;
    json_object_set_new(mismatch, "message", json_text(event->text));
    json_object_set(run_events->findings, "mismatch", mismatch);
    console_print_stall(&run_events->latest.run_state, event);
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
            console_print_stall(&run_events->latest.run_state, event);
            record(run_events, "straggler",
                   json_pack("{sO}", "suspect", subject));
        }
    } else if (event->kind == STALL_MISMATCH) {
        note_mismatch(run_events, event, subject);
    } else if (event->kind == STALL_BEGAN) {
        console_print_stall(&run_events->latest.run_state, event);
        record_own_steps(run_events);
        record(run_events, "stall_began",
               json_pack("{sf sO so}", "quiet_seconds",
                         (double)event->quiet_ms / 1000, "suspect", subject,
                         "message", json_text(event->text)));
    } else if (event->kind == STALL_ENDED) {
        console_print_stall(&run_events->latest.run_state, event);
        record(run_events, "stall_ended", json_object());
    }
    json_decref(subject);
}

static void record_if_new(struct run_events *run_events,
                          const struct bad_node *entry)
{
    const struct bad_node *known =
        bad_nodes_find(&run_events->bad_nodes, entry->node, entry->fault);

    if (!known || known->action != entry->action ||
        !streq(known->reason, entry->reason))
        record(run_events, "bad_node",
               json_pack("{so}", "bad_node", bad_node_describe(entry)));
}

void run_events_set_bad_nodes(struct run_events *run_events,
                              const struct bad_node_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        record_if_new(run_events, &list->items[i]);
    bad_nodes_clear(&run_events->bad_nodes);
    for (size_t i = 0; i < list->count; i++)
        bad_nodes_put(&run_events->bad_nodes, list->items[i]);
}

const struct bad_node_list *
run_events_bad_nodes(const struct run_events *run_events)
{
    return &run_events->bad_nodes;
}

/* No coordinator can list the loss of its own node. */
static void note_lost_coordinator(struct run_events *run_events,
                                  const struct run_state *verdict)
{
    const struct cause *cause = &verdict->cause;
    struct bad_node entry = {cause->node, NODE_FAULT_LOST, cause->message,
                             NODE_ENDED_RUN, verdict->attempt};

    if (!verdict->made_alone || !verdict->control_port ||
        cause->kind != CAUSE_NODE_LOST || !cause->node || !cause->message ||
        streq(cause->node, run_events->node->name))
        return;
    record_if_new(run_events, &entry);
    bad_nodes_put(&run_events->bad_nodes, entry);
}

void run_events_verdict(struct run_events *run_events,
                        const struct run_state *verdict)
{
    json_t *details = describe_cause(&verdict->cause);

    note_lost_coordinator(run_events, verdict);
    if (!verdict->made_alone && is_logged(run_events, verdict->attempt))
        record_steps_of_run(run_events, verdict);
    json_object_set_new(details, "exit_code",
                        json_integer(verdict->cause.exit_code));
    report_mark_local_verdict(details, verdict);
    record(run_events, "run_ended", details);
    time_split_add(&run_events->split, &run_events->log, NOT_YET);
    console_print_verdict(&run_events->console, verdict, &run_events->split);
}

static void write_report(struct run_events *run_events,
                         const struct run_state *verdict)
{
    json_object_set_new(run_events->findings, "bad_nodes",
                        bad_nodes_describe(&run_events->bad_nodes));
    report_write(run_events->node->plan, verdict, &run_events->log,
                 &run_events->split, run_events->findings,
                 run_events->report_at_start);
}

void run_events_finish(struct run_events *run_events,
                       const struct run_state *verdict)
{
    system_log_write(run_events->node->plan, verdict, &run_events->bad_nodes);
    write_report(run_events, verdict);
    timeline_log_close(run_events->timeline);
    run_events->timeline = NULL;
}

void run_events_nodes_excluded(struct run_events *run_events,
                               const struct run_state *verdict,
                               const struct strv *nodes)
{
    for (size_t i = 0; i < run_events->bad_nodes.count; i++) {
        struct bad_node entry = run_events->bad_nodes.items[i];

        entry.action = NODE_EXCLUDED;
        if (strv_contains(nodes, entry.node))
            bad_nodes_put(&run_events->bad_nodes, entry);
    }
    if (nodes->count > 0)
        write_report(run_events, verdict);
}

void run_events_destroy(struct run_events *run_events)
{
    launcher_log_clear(&run_events->log);
    message_clear(&run_events->latest);
    bad_nodes_clear(&run_events->bad_nodes);
    json_decref(run_events->findings);
    json_decref(run_events->report_at_start);
    free(run_events);
}
