/* Sets a scenario up, and plays it to its end. */
#include "world.h"

#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "tests/unit/dice.h"
#include "util/xalloc.h"

/* Far beyond the last fault and every timeout that can follow it. */
#define END_OF_TIME_MS (6 * 3600 * 1000)

struct world world;
static bool tracing;

void world_trace(const char *format, ...)
{
    va_list args;

    if (!tracing)
        return;
    va_start(args, format);
    fprintf(stderr, "%9.3f ", (double)world.now_ms / 1000);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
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

static void add_launcher(int node, int task)
{
    const struct scenario *scenario = world.scenario;
    struct launcher *launcher = &world.launchers[world.launcher_count];

    *launcher = (struct launcher){.index = world.launcher_count++,
                                  .node = node,
                                  .task = task,
                                  .attempt = -1};
    launcher->role = node % 3 ? "trainer" : "reader";
    launcher->worker_count = dice_between(1, 8);
    launcher->clock_offset_ms = dice_between(0, 1000000000);
    snprintf(launcher->id, NAME_SIZE, "launcher%d", launcher->index);
    snprintf(launcher->node_name, NAME_SIZE, "node%d", node);
    snprintf(launcher->address, NAME_SIZE, "192.0.2.%d", node + 1);
    timer_set(&launcher->arrival,
              dice_between(0, scenario->arrival_ms) +
                  (launcher->index == scenario->latecomer
                       ? scenario->lateness_ms
                       : 0),
              launcher_arrive, launcher);
}

const char *world_play(const struct scenario *scenario)
{
    world = (struct world){.scenario = scenario, .listening = scenario->daemon};
    tracing = getenv("SIMULATION_TRACE");
    dice_seed(~(uint64_t)scenario->seed);
    world_trace("%d nodes of %d tasks, --nnodes %d:%d, %s, host %d, "
                "--max-restarts %d, --node-timeout %dms%s",
                scenario->nodes, scenario->tasks, scenario->min_nodes,
                scenario->max_nodes, scenario->numbered ? "static" : "c10d",
                scenario->daemon ? -1 : scenario->host, scenario->max_restarts,
                scenario->node_timeout_ms, scenario->mild ? ", mild" : "");
    for (int node = 0; node < scenario->nodes; node++)
        for (int task = 0; task < scenario->tasks; task++)
            add_launcher(node, task);
    for (int i = 0; i < MAX_FAULTS && scenario->faults[i].kind; i++)
        agenda_add(scenario->faults[i].at_ms, fault_strike,
                   (void *)&scenario->faults[i]);
    while (agenda_step())
        require(world.now_ms < END_OF_TIME_MS, "the run never ends");
    judge_verdicts();
    return *world.violation.text ? world.violation.text : NULL;
}

void world_clear(void)
{
    struct connection *connection, *next_connection;
    struct session *session, *next;

    for (EACH_LAUNCHER(launcher)) {
        if (launcher->member)
            member_destroy(launcher->member);
        message_clear(&launcher->verdict);
    }
    LL_FOREACH_SAFE (world.connections, connection, next_connection)
        free(connection);
    LL_FOREACH_SAFE (world.sessions, session, next) {
        if (session->run)
            run_destroy(session->run);
        free(session);
    }
}
