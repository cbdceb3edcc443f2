/*
 * Fake step reports for --stragglers replace, and the rules for replacement.
 * The coordinator's real stall service reads the reports. Every rank of the
 * scenario's slow node takes half as long again as the others.
 */
#include "tests/simulation/world.h"

/* The service needs five slow windows, so it can act early in an attempt. */
#define REPORTS_PER_ATTEMPT 20
#define MIN_REPORT_INTERVAL_MS 100
#define USUAL_STEP_US 100000
#define SLOW_STEP_US 150000
/* An attempt of this length leaves ample time to find a straggler. */
#define LONG_ATTEMPT_MS 5000

static bool is_slow(const struct sim_launcher *launcher)
{
    return world.scenario->has_straggler &&
           launcher->node == world.scenario->slow_node;
}

static void report_cb(void *arg);

static void schedule_report(struct sim_launcher *launcher)
{
    launcher->report.owner = &launcher->process;
    sim_timer_set(&launcher->report,
                  world.now_ms +
                      MAX(world.scenario->work_ms / REPORTS_PER_ATTEMPT,
                          MIN_REPORT_INTERVAL_MS),
                  report_cb, launcher);
}

static void report_cb(void *arg)
{
    struct sim_launcher *launcher = arg;
    int own_us[MAX_WORKERS_PER_LAUNCHER];
    struct step_window window = {launcher->windows_sent++,
                                 SLOW_STEP_US,
                                 {own_us, launcher->worker_count}};

    if (!launcher->workers.running || launcher->workers.reaped)
        return;
    for (int i = 0; i < launcher->worker_count; i++)
        own_us[i] = is_slow(launcher) ? SLOW_STEP_US : USUAL_STEP_US;
    member_io_send(
        launcher->io,
        &(struct message){
            .type = MESSAGE_PROGRESS,
            .progress = {.attempt = launcher->attempt->number,
                         .expected = true,
                         .step_us = SLOW_STEP_US,
                         .windows = {&window, 1},
                         .replaces = true,
                         .checkpoint_ms = world.scenario->checkpoint_ms}});
    schedule_report(launcher);
}

void stragglers_start_reports(struct sim_launcher *launcher)
{
    launcher->windows_sent = 0;
    schedule_report(launcher);
}

void stragglers_receive(struct sim_launcher *launcher,
                        const struct stall_event *event)
{
    bool names_slow_node = false;

    if (event->kind == STALL_WANTS_CHECKPOINT)
        launcher->checkpoint_asked_ms = world.now_ms;
    if (event->kind != STALL_STRAGGLER)
        return;
    for (EACH_LAUNCHER(peer))
        names_slow_node |= is_slow(peer) && streq(peer->node_name, event->node);
    require(names_slow_node, "%s is named as a straggler, but is not slow",
            event->node);
}

/* Ranks are compared with the median, so most of them cannot be stragglers. */
bool attempt_has_straggler(const struct sim_attempt *attempt)
{
    int slow_ranks = 0, world_size = 0;

    for (EACH_LAUNCHER(launcher)) {
        if (!attempt->parts[launcher->index].started)
            continue;
        slow_ranks += is_slow(launcher) ? launcher->worker_count : 0;
        world_size = attempt->parts[launcher->index].placement.world_size;
    }
    return slow_ranks > 0 && 2 * slow_ranks <= world_size;
}

/*
 * An attempt that restarted only for its straggler must be followed by one
 * without that node. After an outage the spare may be out of reach, or a new
 * coordinator may not know of the straggler.
 */
void stragglers_check_start(const struct sim_launcher *launcher,
                            const struct sim_attempt *attempt)
{
    require(!attempt->replaces_straggler || !is_slow(launcher) ||
                world.disturbed,
            "the run restarts for a straggler, and keeps %s", launcher->id);
}

void stragglers_check_success(const struct sim_attempt *attempt)
{
    const struct scenario *scenario = world.scenario;
    bool all_came_at_once =
        scenario->arrival_ms + scenario->lateness_ms <= MAX_LATENCY_MS;

    /* A worker's failure may have excluded the spare's node already. */
    require(!attempt_has_straggler(attempt) || world.disturbed ||
                world.failure_count > 0 || !all_came_at_once ||
                scenario->work_ms < LONG_ATTEMPT_MS,
            "the run ends with a straggler, although a spare was free");
}
