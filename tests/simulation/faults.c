/* Carries out a scenario's faults, and notes whom they excuse. */
#include <signal.h>

#include "src/wire/timing.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define PEER_ERROR_SPREAD_MS 500

static void trouble(struct launcher *launcher, const struct fault *fault)
{
    int64_t until_ms =
        world.now_ms + fault->length_ms + recovery_ms(world.scenario);

    launcher->troubled_until_ms = MAX(launcher->troubled_until_ms, until_ms);
    launcher->longest_outage_ms =
        MAX(launcher->longest_outage_ms, fault->length_ms);
    world.calm_ms = MAX(world.calm_ms, until_ms);
}

/* What troubles a coordinator troubles all. */
static void trouble_nodes(const bool *nodes, const struct fault *fault)
{
    bool all = nodes[DAEMON_NODE];

    for (EACH_LAUNCHER(launcher))
        all |=
            nodes[launcher->node] &&
            (launcher->server.open || launcher->listen_port == ENDPOINT_PORT);
    for (EACH_LAUNCHER(launcher))
        if (all || nodes[launcher->node])
            trouble(launcher, fault);
}

/* Its peers may notice, and exit, before it does. */
static void fail_worker(struct launcher *victim, const struct fault *fault)
{
    int known = world.failure_count;

    workers_fail(victim, BLAME_ROOT_CAUSE, fault->kind == FAULT_FINAL_WORKER,
                 fault->length_ms);
    if (world.failure_count == known || seeded_one_in(2))
        return;
    for (EACH_LAUNCHER(peer))
        if (peer->attempt == victim->attempt && seeded_one_in(2))
            workers_fail(peer, BLAME_PEER_ERROR, false,
                         seeded_between(0, PEER_ERROR_SPREAD_MS));
}

static void send_signal(struct launcher *launcher, int signal)
{
    if (!launcher->member || launcher_is_frozen(launcher))
        return;
    world.force_quit |= launcher->signalled && signal == SIGINT;
    launcher->signalled = true;
    member_signalled(launcher->member, signal, launcher_now(launcher));
    uplink_settle(launcher);
}

static void crash(struct launcher *launcher)
{
    world.coordinator_died |=
        launcher->server.open || launcher->listen_port == ENDPOINT_PORT;
    launcher->crashed = true;
    launcher_exit(launcher);
}

static void relaunch(int node)
{
    int generation = 0;

    for (EACH_LAUNCHER(launcher)) {
        if (launcher->node != node)
            continue;
        if (launcher->member || launcher->arrival.ticket)
            return;
        generation = launcher->generation + 1;
    }
    if (world.launcher_count + world.scenario->tasks > MAX_LAUNCHERS)
        return;
    world.powered_off[node] = false;
    for (int task = 0; task < world.scenario->tasks; task++) {
        struct launcher *fresh = world_add_launcher(node, task, world.now_ms);

        fresh->generation = generation;
        fresh->forsaken = true;
    }
}

static void start_daemon(void *arg)
{
    world.daemon.open = true;
}

/* Nothing can rebuild a run whose start or verdict has reached only some. */
static void look_for_half_told_news(void *arg)
{
    for (EACH_LAUNCHER(told)) {
        const struct run_state *order = &told->ordered.run_state;
        int peers = 0, decided = 0, undecided = 0;

        for (EACH_LAUNCHER(peer)) {
            if (peer->cohort != told->cohort)
                continue;
            peers += !peer->ordered.run_state.standby &&
                     (peer->ordered.run_state.attempt == order->attempt ||
                      !scenario_tolerates_node_loss(world.scenario));
            decided += peer->has_verdict;
            undecided += !peer->has_verdict && !peer->forsaken;
        }
        world.beyond_rebuilding |=
            told->cohort && !told->forsaken &&
            (peers < order->placement.members || (decided && undecided));
    }
}

static void add_cut(const bool *from, const bool *to, int length_ms)
{
    struct cut *cut = &world.cuts[world.cut_count++];

    for (int node = 0; node <= DAEMON_NODE; node++) {
        cut->from[node] = from[node];
        cut->to[node] = to[node];
    }
    cut->until_ms = world.now_ms + length_ms;
}

static struct launcher *find_coordinator(void)
{
    for (EACH_LAUNCHER(launcher))
        if (launcher->server.open && !launcher->finished)
            return launcher;
    return NULL;
}

static void partition(const bool *nodes, const struct fault *fault)
{
    const struct launcher *host = find_coordinator();
    bool others[DAEMON_NODE + 1];

    for (int node = 0; node <= DAEMON_NODE; node++)
        others[node] = fault->kind == FAULT_BLACKOUT ? true
                       : fault->kind == FAULT_LINK
                           ? node == (host ? host->node : DAEMON_NODE)
                           : !nodes[node];
    if (fault->kind != FAULT_DEAF)
        add_cut(nodes, others, fault->length_ms);
    if (fault->kind != FAULT_MUTE)
        add_cut(others, nodes, fault->length_ms);
    trouble_nodes(nodes, fault);
}

static void choose_nodes(bool *nodes, const struct fault *fault,
                         const struct launcher *victim)
{
    bool hits_daemon =
        fault->kind == FAULT_DAEMON_RESTART || fault->kind == FAULT_DAEMON_CUT;

    for (int node = 0; node <= DAEMON_NODE; node++)
        nodes[node] = fault->kind == FAULT_BLACKOUT ||
                      (fault->kind == FAULT_SPLIT && node < DAEMON_NODE &&
                       seeded_one_in(3));
    nodes[hits_daemon ? DAEMON_NODE : victim->node] = true;
}

static void forsake(const bool *nodes, const struct fault *fault)
{
    const struct scenario *scenario = world.scenario;

    for (EACH_LAUNCHER(launcher))
        launcher->forsaken |= nodes[launcher->node];
    world.loss_until_ms =
        world.now_ms +
        MAX(fault->length_ms, fenced_after_ms(scenario->node_timeout_ms)) +
        scenario->stop_ms + recovery_ms(scenario);
    /* A daemon times all silence anew when a stray member comes back. */
    if (scenario->daemon)
        world.loss_until_ms += fenced_after_ms(scenario->node_timeout_ms);
    world.calm_ms = MAX(world.calm_ms, world.loss_until_ms);
}

/* Shortens a fault that the run need not survive, or returns false. */
static bool tame(struct fault *fault, const bool *nodes)
{
    const struct scenario *scenario = world.scenario;
    int harmless_ms = harmless_outage_ms(scenario_patience_ms(scenario));
    bool signal = fault->kind == FAULT_SIGTERM || fault->kind == FAULT_CTRL_C;
    bool crash = fault->kind == FAULT_KILL || fault->kind == FAULT_POWER_CUT;

    if (!signal && !crash &&
        (fault->kind < FAULT_RESET || fault->length_ms <= harmless_ms))
        return true;
    if (nodes[DAEMON_NODE]) {
        if (fault->kind != FAULT_BLACKOUT && taming_can_lose_daemon())
            return true;
    } else if (!scenario->mild && world.now_ms >= world.calm_ms &&
               taming_can_lose(nodes, signal)) {
        forsake(nodes, fault);
        return true;
    }
    world.doomed |= signal && scenario->mild;
    fault->length_ms = harmless_ms;
    return signal ? scenario->mild : !crash;
}

static void carry_out(const struct fault *fault, struct launcher *victim,
                      const bool *nodes)
{
    struct connection *connection = victim->uplink.connection;

    switch (fault->kind) {
    case FAULT_NONE:
        break;
    case FAULT_WORKER:
    case FAULT_FINAL_WORKER:
        fail_worker(victim, fault);
        break;
    case FAULT_PEER_ERROR:
        workers_fail(victim, BLAME_PEER_ERROR, false, 0);
        break;
    case FAULT_STUCK_WORKER:
        victim->workers.stuck |=
            victim->workers.running && !victim->workers.stopping;
        break;
    case FAULT_SIGTERM:
    case FAULT_CTRL_C:
        send_signal(victim, fault->kind == FAULT_CTRL_C ? SIGINT : SIGTERM);
        break;
    case FAULT_RESET:
        if (connection && connection->server->owner != victim) {
            trouble(victim, fault);
            network_reset(connection);
        }
        break;
    case FAULT_PARTITION:
    case FAULT_SPLIT:
    case FAULT_LINK:
    case FAULT_DEAF:
    case FAULT_MUTE:
    case FAULT_BLACKOUT:
    case FAULT_DAEMON_CUT:
        partition(nodes, fault);
        break;
    case FAULT_FREEZE:
        if (victim->member)
            victim->frozen_until_ms =
                MAX(victim->frozen_until_ms, world.now_ms + fault->length_ms);
        trouble_nodes(nodes, fault);
        break;
    case FAULT_DAEMON_RESTART:
        trouble_nodes(nodes, fault);
        coordinator_exit(&world.daemon);
        agenda_add(world.now_ms + MAX_LATENCY_MS + 1, look_for_half_told_news,
                   NULL);
        timer_set(&world.daemon_start, world.now_ms + fault->length_ms,
                  start_daemon, NULL);
        break;
    case FAULT_KILL:
        crash(victim);
        break;
    case FAULT_POWER_CUT:
        world.powered_off[victim->node] = true;
        for (EACH_LAUNCHER(launcher))
            if (launcher->node == victim->node)
                crash(launcher);
        break;
    case FAULT_RELAUNCH:
        relaunch(victim->node);
        break;
    }
}

void fault_lurk(void *arg)
{
    world.lurking[world.lurking_count++] = arg;
}

void fault_spring_one(void)
{
    if (world.lurking_count > 0 && seeded_one_in(2))
        agenda_add(world.now_ms + network_latency_ms(), fault_strike,
                   (void *)world.lurking[--world.lurking_count]);
}

void fault_strike(void *arg)
{
    struct fault fault = *(const struct fault *)arg;
    struct launcher *victim = fault.launcher == THE_COORDINATOR
                                  ? find_coordinator()
                                  : &world.launchers[fault.launcher];
    int64_t deadline_ms =
        fault.kind >= FAULT_RESET ? world.calm_ms : world.loss_until_ms;
    bool nodes[DAEMON_NODE + 1];

    if (world.scenario->tame && world.now_ms < deadline_ms) {
        agenda_add(deadline_ms, fault_strike, arg);
        return;
    }
    if (!victim)
        victim = world.launchers;
    choose_nodes(nodes, &fault, victim);
    if (*world.violation.text || (world.scenario->tame && !tame(&fault, nodes)))
        return;
    world_trace("fault of kind %d strikes %s, for %dms", fault.kind, victim->id,
                fault.length_ms);
    carry_out(&fault, victim, nodes);
}
