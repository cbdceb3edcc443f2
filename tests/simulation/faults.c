/* Carries out a scenario's faults, and notes whom they excuse. */
#include <signal.h>

#include "src/wire/timing.h"
#include "tests/simulation/network.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define PEER_ERROR_SPREAD_MS 500

static void note_outage(struct sim_launcher *launcher,
                        const struct fault *fault)
{
    int64_t until_ms =
        world.now_ms + fault->length_ms + recovery_ms(world.scenario);

    launcher->outage_until_ms = MAX(launcher->outage_until_ms, until_ms);
    launcher->longest_outage_ms =
        MAX(launcher->longest_outage_ms, fault->length_ms);
    world.faults_over_ms = MAX(world.faults_over_ms, until_ms);
}

/* What troubles a coordinator troubles all. */
static void note_outage_of_nodes(const bool *nodes, const struct fault *fault)
{
    bool all = nodes[DAEMON_NODE];

    for (EACH_LAUNCHER(launcher))
        all |= nodes[launcher->node] &&
               (launcher_has_server(launcher) || launcher->owns_endpoint);
    for (EACH_LAUNCHER(launcher))
        if (all || nodes[launcher->node])
            note_outage(launcher, fault);
}

/* Its peers may notice, and exit, before it does. */
static void fail_worker(struct sim_launcher *victim, const struct fault *fault)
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

static void send_signal(struct sim_launcher *launcher, int signal)
{
    if (!launcher->io || process_is_frozen(&launcher->process))
        return;
    world.force_quit |= launcher->signalled && signal == SIGINT;
    launcher->signalled = true;
    current_process = &launcher->process;
    member_io_signalled(launcher->io, signal);
}

static void crash(struct sim_launcher *launcher)
{
    world.coordinator_died |=
        launcher_has_server(launcher) || launcher->owns_endpoint;
    launcher->crashed = true;
    launcher_exit(launcher);
}

static void relaunch(int node)
{
    int generation = 0;

    for (EACH_LAUNCHER(launcher)) {
        if (launcher->node != node)
            continue;
        if (launcher->io || sim_timer_is_set(&launcher->start))
            return;
        generation = launcher->generation + 1;
    }
    if (world.launcher_count + world.scenario->tasks > MAX_LAUNCHERS)
        return;
    world.powered_off[node] = false;
    for (int task = 0; task < world.scenario->tasks; task++) {
        struct sim_launcher *fresh =
            world_add_launcher(node, task, world.now_ms);

        fresh->generation = generation;
        fresh->may_be_dropped = true;
    }
}

/* Nothing can rebuild a run whose start or verdict has reached only some. */
static void note_partly_delivered_state(void *arg)
{
    for (EACH_LAUNCHER(told)) {
        const struct run_state *state = &told->run_state_seen.run_state;
        int peers = 0, decided = 0, undecided = 0;

        for (EACH_LAUNCHER(peer)) {
            if (peer->run_instance != told->run_instance)
                continue;
            peers +=
                !peer->run_state_seen.run_state.standby &&
                (peer->run_state_seen.run_state.attempt == state->attempt ||
                 !scenario_tolerates_node_loss(world.scenario));
            decided += peer->has_verdict;
            undecided += !peer->has_verdict && !peer->may_be_dropped;
        }
        world.unrecoverable |=
            told->run_instance && !told->may_be_dropped &&
            (peers < state->placement.members || (decided && undecided));
    }
}

static void add_partition(const bool *from, const bool *to, int length_ms)
{
    struct partition *cut = &world.partitions[world.partition_count++];

    for (int node = 0; node <= DAEMON_NODE; node++) {
        cut->from[node] = from[node];
        cut->to[node] = to[node];
    }
    cut->until_ms = world.now_ms + length_ms;
}

static struct sim_launcher *find_coordinator(void)
{
    for (EACH_LAUNCHER(launcher))
        if (launcher_has_server(launcher) && !launcher->finished)
            return launcher;
    return NULL;
}

static void partition(const bool *nodes, const struct fault *fault)
{
    const struct sim_launcher *host = find_coordinator();
    bool others[DAEMON_NODE + 1];

    for (int node = 0; node <= DAEMON_NODE; node++)
        others[node] = fault->kind == FAULT_PARTITION_ALL ? true
                       : fault->kind == FAULT_LINK
                           ? node == (host ? host->node : DAEMON_NODE)
                           : !nodes[node];
    if (fault->kind != FAULT_DROP_INBOUND)
        add_partition(nodes, others, fault->length_ms);
    if (fault->kind != FAULT_DROP_OUTBOUND)
        add_partition(others, nodes, fault->length_ms);
    note_outage_of_nodes(nodes, fault);
}

static void choose_nodes(bool *nodes, const struct fault *fault,
                         const struct sim_launcher *victim)
{
    bool hits_daemon = fault->kind == FAULT_DAEMON_RESTART ||
                       fault->kind == FAULT_DAEMON_PARTITION;

    for (int node = 0; node <= DAEMON_NODE; node++)
        nodes[node] = fault->kind == FAULT_PARTITION_ALL ||
                      (fault->kind == FAULT_SPLIT && node < DAEMON_NODE &&
                       seeded_one_in(3));
    nodes[hits_daemon ? DAEMON_NODE : victim->node] = true;
}

static void allow_loss(const bool *nodes, const struct fault *fault)
{
    const struct scenario *scenario = world.scenario;

    for (EACH_LAUNCHER(launcher))
        launcher->may_be_dropped |= nodes[launcher->node];
    world.loss_until_ms =
        world.now_ms +
        MAX(fault->length_ms, fenced_after_ms(scenario->node_timeout_ms)) +
        scenario->stop_ms + recovery_ms(scenario);
    /* A daemon times all silence anew when a stray member comes back. */
    if (scenario->daemon)
        world.loss_until_ms += fenced_after_ms(scenario->node_timeout_ms);
    world.faults_over_ms = MAX(world.faults_over_ms, world.loss_until_ms);
}

/* Shortens a fault that the run need not survive, or returns false. */
static bool make_survivable(struct fault *fault, const bool *nodes)
{
    const struct scenario *scenario = world.scenario;
    int harmless_ms = harmless_outage_ms(scenario_silence_limit_ms(scenario));
    bool signal = fault->kind == FAULT_SIGTERM || fault->kind == FAULT_CTRL_C;
    bool crash = fault->kind == FAULT_KILL || fault->kind == FAULT_POWER_CUT;

    if (!signal && !crash &&
        (fault->kind < FAULT_RESET || fault->length_ms <= harmless_ms))
        return true;
    if (nodes[DAEMON_NODE]) {
        if (fault->kind != FAULT_PARTITION_ALL && run_can_lose_daemon())
            return true;
    } else if (!scenario->lossless && world.now_ms >= world.faults_over_ms &&
               run_can_lose(nodes, signal)) {
        allow_loss(nodes, fault);
        return true;
    }
    world.ended_by_signal |= signal && scenario->lossless;
    fault->length_ms = harmless_ms;
    return signal ? scenario->lossless : !crash;
}

static void apply(const struct fault *fault, struct sim_launcher *victim,
                  const bool *nodes)
{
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
        if (network_reset(victim->coordinator_fd))
            note_outage(victim, fault);
        break;
    case FAULT_PARTITION:
    case FAULT_SPLIT:
    case FAULT_LINK:
    case FAULT_DROP_INBOUND:
    case FAULT_DROP_OUTBOUND:
    case FAULT_PARTITION_ALL:
    case FAULT_DAEMON_PARTITION:
        partition(nodes, fault);
        break;
    case FAULT_FREEZE:
        if (victim->io)
            victim->process.frozen_until_ms =
                MAX(victim->process.frozen_until_ms,
                    world.now_ms + fault->length_ms);
        note_outage_of_nodes(nodes, fault);
        break;
    case FAULT_DAEMON_RESTART:
        note_outage_of_nodes(nodes, fault);
        daemon_kill();
        event_queue_add(world.now_ms + MAX_LATENCY_MS + 1,
                        note_partly_delivered_state, NULL);
        daemon_start_at(world.now_ms + fault->length_ms);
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

void fault_wait_for_run_state(void *arg)
{
    world.waiting_faults[world.waiting_fault_count++] = arg;
}

void fault_trigger_waiting(void)
{
    if (world.waiting_fault_count > 0 && seeded_one_in(2))
        event_queue_add(
            world.now_ms + network_latency_ms(), fault_inject,
            (void *)world.waiting_faults[--world.waiting_fault_count]);
}

void fault_inject(void *arg)
{
    struct fault fault = *(const struct fault *)arg;
    struct sim_launcher *victim = fault.launcher == THE_COORDINATOR
                                      ? find_coordinator()
                                      : &world.launchers[fault.launcher];
    int64_t deadline_ms =
        fault.kind >= FAULT_RESET ? world.faults_over_ms : world.loss_until_ms;
    bool nodes[DAEMON_NODE + 1];

    if (world.scenario->survivable && world.now_ms < deadline_ms) {
        event_queue_add(deadline_ms, fault_inject, arg);
        return;
    }
    if (!victim)
        victim = world.launchers;
    choose_nodes(nodes, &fault, victim);
    if (*world.violation.text ||
        (world.scenario->survivable && !make_survivable(&fault, nodes)))
        return;
    world_trace("fault of kind %d strikes %s, for %dms", fault.kind, victim->id,
                fault.length_ms);
    apply(&fault, victim, nodes);
}
