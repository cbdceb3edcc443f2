/* Sets a scenario up, and plays it to its end. */
#include "tests/simulation/world.h"

#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "tests/support/seeded_random.h"

/* Far beyond the last fault and every timeout that can follow it. */
#define END_OF_TIME_MS (6 * 3600 * 1000)
#define FIRST_LISTEN_PORT 20000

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

struct sim_launcher *world_add_launcher(int node, int task, int64_t arrival_ms)
{
    const struct scenario *scenario = world.scenario;
    struct sim_launcher *launcher = &world.launchers[world.launcher_count];

    *launcher = (struct sim_launcher){.index = world.launcher_count++,
                                      .node = node,
                                      .task = task,
                                      .server.owner = launcher};
    launcher->listen_port =
        !scenario->daemon &&
                node * scenario->tasks + task == scenario->first_coordinator
            ? ENDPOINT_PORT
            : FIRST_LISTEN_PORT + launcher->index;
    launcher->role = node % 3 ? "trainer" : "reader";
    launcher->worker_count = seeded_between(1, 8);
    launcher->watch =
        (struct watch){{.owner = launcher}, seeded_between(0, 1 << 30), NEVER};
    snprintf(launcher->id, NAME_SIZE, "launcher%d", launcher->index);
    snprintf(launcher->node_name, NAME_SIZE, "node%d", node);
    snprintf(launcher->address, NAME_SIZE, "192.0.2.%d", node + 1);
    timer_set(&launcher->arrival, arrival_ms, launcher_start, launcher);
    return launcher;
}

const char *world_play(const struct scenario *scenario)
{
    world = (struct world){.scenario = scenario,
                           .daemon.open = scenario->daemon,
                           .first_verdict_ms = NEVER};
    tracing = getenv("SIMULATION_TRACE");
    seeded_seed(~(uint64_t)scenario->seed);
    world_trace(
        "%d nodes of %d tasks, --nnodes %d:%d, --spares %d, %s, host %d, "
        "--max-restarts %d, --node-timeout %dms%s%s",
        scenario->nodes, scenario->tasks, scenario->min_nodes,
        scenario->max_nodes, scenario->spares,
        scenario->numbered ? "static" : "c10d",
        scenario->daemon ? -1 : scenario->first_coordinator,
        scenario->max_restarts, scenario->node_timeout_ms,
        scenario->lossless ? ", mild" : "",
        scenario->survivable ? ", tame" : "");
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
    while (event_queue_step())
        require(world.now_ms < END_OF_TIME_MS, "the run never ends");
    check_verdicts();
    return *world.violation.text ? world.violation.text : NULL;
}

static void clear_sessions(struct server *server)
{
    struct session *session, *next;

    LL_FOREACH_SAFE (server->sessions, session, next) {
        if (session->run)
            coordinator_destroy(session->run);
        free(session);
    }
}

void world_clear(void)
{
    struct connection *connection, *next;

    for (EACH_LAUNCHER(launcher)) {
        if (launcher->member)
            member_destroy(launcher->member);
        message_clear(&launcher->run_state_seen);
        message_clear(&launcher->last_received);
        message_clear(&launcher->verdict);
        clear_sessions(&launcher->server);
    }
    clear_sessions(&world.daemon);
    LL_FOREACH_SAFE (world.connections, connection, next)
        free(connection);
    for (int i = 0; i < world.attempt_count; i++)
        free(world.attempts[i]);
    strv_clear(&world.run_instance_ids);
}
