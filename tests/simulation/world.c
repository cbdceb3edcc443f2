/* Sets a scenario up, and plays it until nothing is left to happen. */
#include "tests/simulation/world.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/util/clock.h"
#include "tests/simulation/network.h"
#include "tests/support/seeded_random.h"

/* This is far beyond the last fault and every timeout that can follow it. */
#define END_OF_TIME_MS (6 * 3600 * 1000)
/* With few workers, shards still wait in the queue when the faults come. */
#define MAX_SHARD_WORKERS 2
#define MAX_UPTIME_MS (1 << 30)
#define MIN_UPTIME_MS 1000

struct world world;

void world_trace(const char *format, ...)
{
    va_list args;

    if (!world.tracing)
        return;
    va_start(args, format);
    fprintf(stderr, "%9.3f ", (double)world.now_ms / 1000);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

void world_trace_log(const char *format, va_list args)
{
    struct error line;

    if (!world.tracing)
        return;
    vsnprintf(line.text, sizeof(line.text), format, args);
    world_trace("%s logs: %s", current_process->name, line.text);
}

void require(bool holds, const char *format, ...)
{
    va_list args;

    if (holds || *world.violation.text)
        return;
    va_start(args, format);
    vsnprintf(world.violation.text, sizeof(world.violation.text), format, args);
    va_end(args);
    world_trace("BROKEN: %s", world.violation.text);
}

static void init_process(struct sim_process *process, const char *name,
                         int node)
{
    process->name = name;
    process->node = node;
    process->clock_offset_ms = seeded_between(MIN_UPTIME_MS, MAX_UPTIME_MS);
}

struct sim_launcher *world_add_launcher(int node, int task, int64_t start_ms)
{
    const struct scenario *scenario = world.scenario;
    struct sim_launcher *launcher = &world.launchers[world.launcher_count];

    launcher->index = world.launcher_count++;
    launcher->node = node;
    launcher->task = task;
    launcher->started_ms = start_ms;
    launcher->owns_endpoint =
        !scenario->daemon &&
        node * scenario->tasks + task == scenario->first_coordinator;
    launcher->role = node % 3 ? "trainer" : "reader";
    launcher->worker_count = seeded_between(
        1, scenario->shards ? MAX_SHARD_WORKERS : MAX_WORKERS_PER_LAUNCHER);
    snprintf(launcher->id, NAME_SIZE, "launcher%d", launcher->index);
    snprintf(launcher->node_name, NAME_SIZE, "node%d", node);
    init_process(&launcher->process, launcher->id, node);
    launcher->process.launcher = launcher;
    launcher->start.owner = launcher->exit.owner = &launcher->process;
    sim_timer_set(&launcher->start, start_ms, launcher_start, launcher);
    return launcher;
}

const char *world_play(const struct scenario *scenario)
{
    world = (struct world){.scenario = scenario,
                           .node_count = scenario->nodes,
                           .cancelled_ms = NEVER,
                           .first_verdict_ms = NEVER,
                           .verdict_ms = NEVER};
    world.tracing = getenv("SIMULATION_TRACE");
    seeded_seed(~(uint64_t)scenario->seed);
    world_trace("%d nodes of %d tasks, --nnodes %d:%d, --spares %d, %s, "
                "coordinator %d, "
                "--max-restarts %d, --node-timeout %dms%s%s",
                scenario->nodes, scenario->tasks, scenario->min_nodes,
                scenario->max_nodes, scenario->spares,
                scenario->is_static  ? "static"
                : scenario->numbered ? "Slurm"
                                     : "c10d",
                scenario->daemon ? -1 : scenario->first_coordinator,
                scenario->max_restarts, scenario->node_timeout_ms,
                scenario->lossless ? ", lossless" : "",
                scenario->survivable ? ", survivable" : "");
    world_trace("%d shards of which %d are broken, slow node %d%s",
                scenario->shards, scenario->broken_shards,
                scenario->has_straggler ? scenario->slow_node : -1,
                scenario->no_store ? ", --no-store" : "");
    init_process(&world.daemon.process, "daemon", DAEMON_NODE);
    if (scenario->daemon)
        daemon_start_at(0);
    for (int i = 0; i < scenario->nodes * scenario->tasks; i++)
        world_add_launcher(
            i / scenario->tasks, i % scenario->tasks,
            seeded_between(0, scenario->arrival_ms) +
                (i == scenario->late_launcher ? scenario->lateness_ms : 0));
    for (int i = 0; i < MAX_FAULTS && scenario->faults[i].kind; i++)
        event_queue_add(scenario->faults[i].at_ms,
                        scenario->waits_for_run_state[i]
                            ? fault_wait_for_run_state
                            : fault_inject,
                        (void *)&scenario->faults[i]);
    while (!*world.violation.text && event_queue_step())
        require(world.now_ms < END_OF_TIME_MS, "the run never ends");
    check_giving_up();
    check_verdicts();
    return *world.violation.text ? world.violation.text : NULL;
}

void world_clear(void)
{
    for (EACH_LAUNCHER(launcher)) {
        launcher_exit(launcher);
        message_clear(&launcher->run_state_seen);
        message_clear(&launcher->last_received);
        message_clear(&launcher->verdict);
    }
    daemon_kill();
    current_process = NULL;
    event_queue_clear();
    network_clear();
    for (int i = 0; i < world.attempt_count; i++)
        free(world.attempts[i]);
    strv_clear(&world.run_instance_ids);
}
