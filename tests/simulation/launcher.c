/* Drives the real member as the launcher does. */
#include <stdio.h>

#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

int64_t launcher_now(struct sim_launcher *launcher)
{
    if (launcher->member)
        member_was_suspended(launcher->member,
                             watch_catch_up(&launcher->watch));
    return world.now_ms + launcher->watch.offset_ms;
}

bool launcher_is_frozen(const struct sim_launcher *launcher)
{
    return world.now_ms < launcher->frozen_until_ms;
}

static void notice_effect(const char *text, bool warning, void *arg)
{
}

static void allow_effect(struct str_list addresses, void *arg)
{
}

static struct ports prepare_effect(const struct run_state *state, void *arg)
{
    struct sim_launcher *launcher = arg;

    require(!launcher->workers.running || launcher->may_be_dropped ||
                !world.scenario->survivable,
            "%s empties a store that is in use", launcher->id);
    launcher->store_port = seeded_between(1024, 65535);
    launcher->store_attempt = state->attempt;
    return (struct ports){launcher->store_port, launcher->listen_port};
}

static void start_effect(const struct run_state *state, void *arg)
{
    struct sim_launcher *launcher = arg;

    world_trace("%s starts attempt %d", launcher->id, state->attempt);
    launcher->attempt = check_start(launcher, state);
    launcher->placement = state->placement;
    launcher->stood_by = false;
    workers_start(launcher);
}

static void stop_effect(int signal, enum stop_reason reason,
                        const struct cause *cause, void *launcher)
{
    workers_stop(launcher);
}

static void kill_effect(void *launcher)
{
    workers_kill(launcher);
}

static void lease_effect(int64_t left_ms, void *launcher)
{
    workers_lease(launcher, left_ms);
}

static void linger_over(void *launcher)
{
    launcher_exit(launcher);
}

void launcher_consider_leaving(struct sim_launcher *launcher)
{
    if (launcher->finished && coordinator_is_deserted(&launcher->server))
        timer_set(&launcher->linger, world.now_ms, linger_over, launcher);
}

static void finish_effect(const struct run_state *verdict, void *arg)
{
    struct sim_launcher *launcher = arg;

    world_trace("%s finishes with %d (%s)", launcher->id,
                verdict->cause.exit_code,
                verdict->cause.message ? verdict->cause.message : "");
    require(!launcher->finished, "%s finishes twice", launcher->id);
    require(!launcher->workers.running, "%s leaves its workers running",
            launcher->id);
    launcher->finished = true;
    launcher->finished_ms = world.now_ms;
    message_copy(
        &launcher->verdict,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = *verdict});
    workers_clear(launcher);
    uplink_hang_up(launcher);
    launcher_consider_leaving(launcher);
}

void launcher_start(void *arg)
{
    struct sim_launcher *launcher = arg;
    const struct scenario *scenario = world.scenario;
    char key[NAME_SIZE];

    /* Under c10d, the order of the keys is not that of the nodes. */
    snprintf(key, sizeof(key), "%08d.%d",
             scenario->numbered ? launcher->node : launcher->node * 37 % 67,
             scenario->numbered ? 0 : launcher->generation);

    struct join join = {
        .id = launcher->id,
        .node = launcher->node_name,
        .node_key = key,
        .role = launcher->role,
        .script = "train.py",
        .addresses = {(const char *[]){launcher->address}, 1},
        .node_rank = scenario->numbered ? launcher->node : -1,
        .task = launcher->task,
        .tasks = scenario->tasks,
        .workers = launcher->worker_count,
        .min_nodes = scenario->min_nodes,
        .max_nodes = scenario->max_nodes,
        .spares = scenario->spares,
        .max_restarts = scenario->max_restarts,
        .join_timeout_ms = JOIN_TIMEOUT_MS,
        .last_call_ms = scenario->last_call_ms,
        .node_timeout_ms = scenario->node_timeout_ms,
        .short_timeout_ms = scenario_silence_limit_ms(scenario),
    };
    launcher->member = member_create(
        &join, uplink_link(launcher),
        (struct member_effects){notice_effect, allow_effect, prepare_effect,
                                start_effect, stop_effect, kill_effect,
                                finish_effect, lease_effect, launcher},
        launcher_now(launcher));
    launcher->server.open = launcher->listen_port == ENDPOINT_PORT;
    uplink_settle(launcher);
}

void launcher_exit(struct sim_launcher *launcher)
{
    uplink_hang_up(launcher);
    workers_clear(launcher);
    coordinator_exit(&launcher->server);
    launcher->frozen_until_ms = 0;
    timer_cancel(&launcher->arrival);
    timer_cancel(&launcher->watch.timer);
    timer_cancel(&launcher->linger);
    if (launcher->member)
        member_destroy(launcher->member);
    launcher->member = NULL;
}
