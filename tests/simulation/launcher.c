/* Drives the real member as the launcher and its uplink do. */
#include <stdio.h>

#include "tests/unit/dice.h"
#include "util/clock.h"
#include "world.h"

#define REDIAL_GAP_MS 100
#define CLOSED_PORT_RETRY_MS 1000
#define DOOR_PORT 20000

int64_t launcher_now(const struct launcher *launcher)
{
    return world.now_ms + launcher->clock_offset_ms;
}

bool launcher_hosts(const struct launcher *launcher)
{
    return !world.scenario->daemon && launcher->index == world.scenario->host;
}

static void tick(void *arg)
{
    struct launcher *launcher = arg;

    member_tick(launcher->member, launcher_now(launcher));
    launcher_settle(launcher);
}

void launcher_settle(struct launcher *launcher)
{
    int64_t due_ms = member_due(launcher->member);

    timer_set(&launcher->tick,
              due_ms == NEVER ? NEVER : due_ms - launcher->clock_offset_ms,
              tick, launcher);
}

static void hang_up(struct launcher *launcher)
{
    if (launcher->connection)
        network_close(launcher->connection, TO_COORDINATOR);
    launcher->connection = NULL;
    timer_cancel(&launcher->dial);
}

static void attach(struct launcher *launcher)
{
    bool hosts = launcher_hosts(launcher);
    const struct launcher *host = &world.launchers[world.scenario->host];
    struct contact contact = {host->node_name, hosts ? NULL : host->address,
                              DOOR_PORT, hosts};

    if (world.scenario->daemon)
        contact = (struct contact){"daemon", "192.0.2.200", DOOR_PORT, false};
    launcher->connection = network_connect(launcher);
    launcher->connected_ms = world.now_ms;
    member_connected(launcher->member, &contact, launcher_now(launcher));
}

static void dial(void *arg)
{
    struct launcher *launcher = arg;
    struct member *member = launcher->member;
    int64_t now_ms = launcher_now(launcher);
    bool cut = network_is_cut(launcher);

    if (!member_is_placed(member) && now_ms >= member_join_due(member))
        member_give_up(member, CAUSE_JOIN_TIMEOUT, "no answer", now_ms);
    else if (!cut && world.listening)
        attach(launcher);
    else if (!cut && member_is_placed(member) && !world.scenario->daemon)
        member_coordinator_exited(member, now_ms);
    else
        timer_set(&launcher->dial,
                  world.now_ms +
                      dice_between(REDIAL_GAP_MS, cut ? DIAL_GAP_MAX_MS
                                                      : CLOSED_PORT_RETRY_MS),
                  dial, launcher);
    launcher_settle(launcher);
}

static void redial(void *arg)
{
    struct launcher *launcher = arg;

    hang_up(launcher);
    timer_set(&launcher->dial,
              MAX(world.now_ms, launcher->connected_ms + REDIAL_GAP_MS) +
                  3 * network_latency_ms(),
              dial, launcher);
}

static void send_effect(const struct message *message, void *arg)
{
    struct launcher *launcher = arg;

    if (launcher->connection)
        network_send(launcher->connection, TO_COORDINATOR, message);
}

static void notice_effect(const char *text, bool warning, void *arg)
{
}

static void allow_effect(const char *addresses, void *arg)
{
}

static struct ports prepare_effect(const struct order *order, void *arg)
{
    struct launcher *launcher = arg;

    require(!launcher->workers.running, "%s empties a store that is in use",
            launcher->id);
    launcher->store_port = dice_between(1024, 65535);
    launcher->store_attempt = order->attempt;
    return (struct ports){launcher->store_port, DOOR_PORT};
}

static void start_effect(const struct order *order, void *arg)
{
    struct launcher *launcher = arg;

    world_trace("%s starts attempt %d", launcher->id, order->attempt);
    judge_start(launcher, order);
    launcher->attempt = order->attempt;
    launcher->placement = order->placement;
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

static void linger_over(void *launcher)
{
    launcher_exit(launcher);
}

static void finish_effect(const struct order *verdict, void *arg)
{
    struct launcher *launcher = arg;

    world_trace("%s finishes with %d (%s)", launcher->id,
                verdict->cause.exit_code,
                verdict->cause.message ? verdict->cause.message : "");
    require(!launcher->finished, "%s finishes twice", launcher->id);
    require(!launcher->workers.running, "%s leaves its workers running",
            launcher->id);
    launcher->finished = true;
    launcher->finished_ms = world.now_ms;
    message_copy(&launcher->verdict,
                 &(struct message){.type = MESSAGE_ORDER, .order = *verdict});
    workers_vanish(launcher);
    hang_up(launcher);
    timer_set(&launcher->linger,
              world.now_ms + (launcher_hosts(launcher) ? LINGER_MS : 0),
              linger_over, launcher);
}

void launcher_arrive(void *arg)
{
    struct launcher *launcher = arg;
    const struct scenario *scenario = world.scenario;
    char key[NAME_SIZE];

    /* Under c10d, the order of the keys is not that of the nodes. */
    snprintf(key, sizeof(key), "%08d",
             scenario->numbered ? launcher->node : launcher->node * 37 % 67);

    struct join join = {
        .id = launcher->id,
        .node = launcher->node_name,
        .node_key = key,
        .role = launcher->role,
        .script = "train.py",
        .addresses = launcher->address,
        .node_rank = scenario->numbered ? launcher->node : -1,
        .task = launcher->task,
        .tasks = scenario->tasks,
        .workers = launcher->worker_count,
        .min_nodes = scenario->min_nodes,
        .max_nodes = scenario->max_nodes,
        .max_restarts = scenario->max_restarts,
        .join_timeout_ms = JOIN_TIMEOUT_MS,
        .last_call_ms = scenario->last_call_ms,
        .node_timeout_ms = scenario->node_timeout_ms,
    };
    launcher->member = member_create(
        &join, (struct member_link){send_effect, redial, launcher},
        (struct member_effects){notice_effect, allow_effect, prepare_effect,
                                start_effect, stop_effect, kill_effect,
                                finish_effect, launcher},
        launcher_now(launcher));
    world.listening |= launcher_hosts(launcher);
    dial(launcher);
}

/* Late comers that start a run at a new daemon take the id of the old run. */
static void join_cohort(struct launcher *launcher, int cohort)
{
    launcher->cohort = cohort;
    for (EACH_LAUNCHER(other))
        world.beyond_rebuilding |= other->cohort && other->cohort != cohort &&
                                   !other->has_verdict && !other->finished &&
                                   !other->crashed;
}

void launcher_receive(struct launcher *launcher, const struct message *message)
{
    const struct order *order = &message->order;

    if (message->type == MESSAGE_ORDER && order->phase >= PHASE_RUNNING) {
        if (!launcher->cohort)
            join_cohort(launcher, launcher->connection->session->serial);
        launcher->members = order->placement.members;
        launcher->has_verdict = order->phase == PHASE_OVER;
    }
    member_receive(launcher->member, message, launcher_now(launcher));
    launcher_settle(launcher);
}

void launcher_closed(struct launcher *launcher)
{
    member_disconnected(launcher->member, launcher_now(launcher));
    redial(launcher);
    launcher_settle(launcher);
}

void launcher_exit(struct launcher *launcher)
{
    hang_up(launcher);
    workers_vanish(launcher);
    timer_cancel(&launcher->arrival);
    timer_cancel(&launcher->tick);
    timer_cancel(&launcher->linger);
    if (launcher->member)
        member_destroy(launcher->member);
    launcher->member = NULL;
    if (launcher_hosts(launcher))
        coordinator_exit();
}
