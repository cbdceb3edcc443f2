/*
 * Applies a scenario's faults, and records which launchers each one excuses
 * from the checks. In a survivable scenario, a fault first waits until the last
 * one has had its effect, and is shortened or left out if it could end the run.
 */
#include <signal.h>

#include "src/util/clock.h"
#include "src/wire/timing.h"
#include "tests/simulation/network.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define PEER_ERROR_SPREAD_MS 500

/* A fault as it happens. */
struct injection {
    struct fault fault;
    struct sim_launcher *victim;
    bool nodes[DAEMON_NODE + 1]; /* that it affects */
};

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

/* An outage of a coordinator is an outage for every launcher. */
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

/* The worker's peers may notice its failure, and exit, before it does. */
static void fail_worker(const struct injection *injection)
{
    struct sim_launcher *victim = injection->victim;
    int known = world.failure_count;

    workers_fail(victim, BLAME_ROOT_CAUSE,
                 injection->fault.kind == FAULT_FINAL_WORKER,
                 injection->fault.length_ms);
    if (world.failure_count == known || world.scenario->shards ||
        seeded_one_in(2))
        return;
    for (EACH_LAUNCHER(peer))
        if (peer->attempt == victim->attempt && seeded_one_in(2))
            workers_fail(peer, BLAME_PEER_ERROR, false,
                         seeded_between(0, PEER_ERROR_SPREAD_MS));
}

static void fail_with_peer_error(const struct injection *injection)
{
    workers_fail(injection->victim, BLAME_PEER_ERROR, false, 0);
}

static void make_worker_stuck(const struct injection *injection)
{
    struct sim_workers *workers = &injection->victim->workers;

    workers->stuck |= workers->running && !workers->stopping;
}

static void use_up_descriptors(const struct injection *injection)
{
    /* A launcher sizes its reserve by what is free when it starts. */
    if (injection->victim->io)
        injection->victim->process.no_descriptors_until_ms =
            world.now_ms + injection->fault.length_ms;
}

/* Workers that already run have no more need of the program's file. */
static void remove_program(const struct injection *injection)
{
    world.sick_nodes[injection->victim->node] = SICKNESS_NO_PROGRAM;
}

static void make_node_bad(const struct injection *injection)
{
    world.sick_nodes[injection->victim->node] = SICKNESS_WORKERS_FAIL;
    world.sick_worker_life_ms = injection->fault.length_ms;
    workers_apply_lasting_faults(injection->victim);
}

static void make_rank_bad(const struct injection *injection)
{
    world.bad_rank_until_ms = world.now_ms + injection->fault.length_ms;
    for (EACH_LAUNCHER(launcher))
        workers_apply_lasting_faults(launcher);
}

static bool takes_signals(const struct sim_launcher *launcher)
{
    return launcher->io && !process_is_frozen(&launcher->process);
}

static void signal_launcher(struct sim_launcher *launcher, int signal)
{
    world.force_quit |= launcher->signalled && signal == SIGINT;
    launcher->signalled = true;
    current_process = &launcher->process;
    member_io_signalled(launcher->io, signal);
}

static void send_signal(const struct injection *injection)
{
    if (!takes_signals(injection->victim))
        return;
    survivable_note_loss(injection->nodes, LOSS_BY_SIGNAL);
    signal_launcher(injection->victim,
                    injection->fault.kind == FAULT_CTRL_C ? SIGINT : SIGTERM);
    if (world.force_quit)
        excuse_run(EXCUSE_STOPPED);
}

static void terminate_cb(void *launcher)
{
    if (takes_signals(launcher))
        signal_launcher(launcher, SIGTERM);
}

/* The victim is the first to get the signal. */
static void cancel_run(const struct injection *injection)
{
    world.cancelled_ms = world.now_ms;
    world.cancelled_while_steady =
        !world.excuse && run_is_settled() && run_is_steady();
    world.ended_by_signal = true;
    excuse_run(EXCUSE_STOPPED);
    for (EACH_LAUNCHER(launcher))
        event_queue_add(
            world.now_ms +
                (launcher == injection->victim
                     ? 0
                     : seeded_between(0, injection->fault.length_ms)),
            terminate_cb, launcher);
}

static void reset_connection(const struct injection *injection)
{
    if (network_reset(injection->victim->coordinator_fd))
        note_outage(injection->victim, &injection->fault);
}

static void add_partition(const bool *from, const bool *to, int length_ms)
{
    struct partition *partition = &world.partitions[world.partition_count++];

    for (int node = 0; node <= DAEMON_NODE; node++) {
        partition->from[node] = from[node];
        partition->to[node] = to[node];
    }
    partition->until_ms = world.now_ms + length_ms;
}

static struct sim_launcher *find_coordinator(void)
{
    for (EACH_LAUNCHER(launcher))
        if (launcher_has_server(launcher) && !launcher->finished)
            return launcher;
    return NULL;
}

static void cut_off(const struct injection *injection)
{
    const struct fault *fault = &injection->fault;
    const struct sim_launcher *coordinator = find_coordinator();
    int coordinator_node = coordinator ? coordinator->node : DAEMON_NODE;
    bool others[DAEMON_NODE + 1];

    for (int node = 0; node <= DAEMON_NODE; node++)
        others[node] = fault->kind == FAULT_PARTITION_ALL ||
                       (fault->kind == FAULT_LINK ? node == coordinator_node
                                                  : !injection->nodes[node]);
    if (fault->kind != FAULT_DROP_INBOUND)
        add_partition(injection->nodes, others, fault->length_ms);
    if (fault->kind != FAULT_DROP_OUTBOUND)
        add_partition(others, injection->nodes, fault->length_ms);
    note_outage_of_nodes(injection->nodes, fault);
}

static void freeze(const struct injection *injection)
{
    struct sim_process *process = &injection->victim->process;

    if (injection->victim->io)
        process->frozen_until_ms =
            MAX(process->frozen_until_ms,
                world.now_ms + injection->fault.length_ms);
    note_outage_of_nodes(injection->nodes, &injection->fault);
}

/*
 * No coordinator can rebuild a run if the daemon has died when only some of the
 * members had been told of the verdict. A run of a fixed size is also excused
 * if only some had been told of an attempt.
 */
static void note_partly_delivered_state(void *arg)
{
    survivable_note_daemon_death();
    for (EACH_LAUNCHER(launcher)) {
        const struct run_state *state = &launcher->run_state_seen.run_state;
        int peers = 0, decided = 0, undecided = 0;

        for (EACH_LAUNCHER(peer)) {
            const struct run_state *other = &peer->run_state_seen.run_state;

            if (peer->run_instance != launcher->run_instance)
                continue;
            peers += !other->standby;
            decided += peer->has_verdict;
            undecided += !peer->has_verdict && !peer->may_be_dropped;
        }
        world.unrecoverable |=
            launcher->run_instance && !launcher->may_be_dropped &&
            ((peers < state->placement.members &&
              !scenario_tolerates_node_loss(world.scenario)) ||
             (decided && undecided));
    }
}

static void restart_daemon(const struct injection *injection)
{
    note_outage_of_nodes(injection->nodes, &injection->fault);
    daemon_kill();
    event_queue_add(world.now_ms + MAX_LATENCY_MS + 1,
                    note_partly_delivered_state, NULL);
    daemon_start_at(world.now_ms + injection->fault.length_ms);
}

static void crash(struct sim_launcher *launcher)
{
    world.coordinator_died |=
        launcher_has_server(launcher) || launcher->owns_endpoint;
    launcher->crashed = true;
    launcher_exit(launcher);
}

static void kill_launcher(const struct injection *injection)
{
    if (!injection->victim->crashed && !injection->victim->finished)
        survivable_note_loss(injection->nodes, LOSS_WITH_CLOSED_PORT);
    crash(injection->victim);
}

static void cut_power(const struct injection *injection)
{
    if (!world.powered_off[injection->victim->node])
        survivable_note_loss(injection->nodes, LOSS_IN_SILENCE);
    world.powered_off[injection->victim->node] = true;
    for (EACH_LAUNCHER(launcher))
        if (launcher->node == injection->victim->node)
            crash(launcher);
}

static void launch_on(int node)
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
    world.node_count = MAX(world.node_count, node + 1);
    world.powered_off[node] = false;
    for (int task = 0; task < world.scenario->tasks; task++) {
        struct sim_launcher *fresh =
            world_add_launcher(node, task, world.now_ms);

        fresh->generation = generation;
        fresh->may_be_dropped = true;
    }
}

static void relaunch(const struct injection *injection)
{
    launch_on(injection->victim->node);
}

static void relaunch_all(const struct injection *injection)
{
    for (int node = 0; node < world.node_count; node++)
        launch_on(node);
}

static void add_node(const struct injection *injection)
{
    launch_on(world.node_count);
}

static void restart_by_hand(const struct injection *injection)
{
    struct sim_launcher *victim = injection->victim;
    struct query query = {.request = REQUEST_RESTART,
                          .identity =
                              victim->last_received.run_state.run_instance_id,
                          .request_id = world.now_ms + 1};

    world.restarted_by_hand = true;
    current_process = &victim->process;
    if (victim->io)
        member_io_send(victim->io,
                       &(struct message){MESSAGE_QUERY, .query = query});
    current_process = NULL;
}

#define FAULT(kind, class, apply) [kind] = {#kind, FAULT_CLASS_##class, apply}

static const struct {
    const char *name;
    enum fault_class class;
    void (*apply)(const struct injection *injection);
} fault_table[] = {
    FAULT(FAULT_WORKER, LOCAL, fail_worker),
    FAULT(FAULT_FINAL_WORKER, LOCAL, fail_worker),
    FAULT(FAULT_PEER_ERROR, LOCAL, fail_with_peer_error),
    FAULT(FAULT_STUCK_WORKER, LOCAL, make_worker_stuck),
    FAULT(FAULT_NO_DESCRIPTORS, LOCAL, use_up_descriptors),
    FAULT(FAULT_NO_PROGRAM, LOCAL, remove_program),
    FAULT(FAULT_BAD_NODE, LOCAL, make_node_bad),
    FAULT(FAULT_BAD_RANK, LOCAL, make_rank_bad),
    FAULT(FAULT_RESTART_BY_HAND, LOCAL, restart_by_hand),
    FAULT(FAULT_SIGTERM, SIGNAL, send_signal),
    FAULT(FAULT_CTRL_C, SIGNAL, send_signal),
    FAULT(FAULT_CANCEL, SIGNAL, cancel_run),
    FAULT(FAULT_RESET, OUTAGE, reset_connection),
    FAULT(FAULT_PARTITION, OUTAGE, cut_off),
    FAULT(FAULT_SPLIT, OUTAGE, cut_off),
    FAULT(FAULT_LINK, OUTAGE, cut_off),
    FAULT(FAULT_DROP_INBOUND, OUTAGE, cut_off),
    FAULT(FAULT_DROP_OUTBOUND, OUTAGE, cut_off),
    FAULT(FAULT_FREEZE, OUTAGE, freeze),
    FAULT(FAULT_PARTITION_ALL, OUTAGE, cut_off),
    FAULT(FAULT_DAEMON_PARTITION, OUTAGE, cut_off),
    FAULT(FAULT_DAEMON_RESTART, OUTAGE, restart_daemon),
    FAULT(FAULT_KILL, CRASH, kill_launcher),
    FAULT(FAULT_POWER_CUT, CRASH, cut_power),
    FAULT(FAULT_RELAUNCH, ARRIVAL, relaunch),
    FAULT(FAULT_RELAUNCH_ALL, ARRIVAL, relaunch_all),
    FAULT(FAULT_NEW_NODE, ARRIVAL, add_node),
};

enum fault_class fault_class_of(enum fault_kind kind)
{
    return fault_table[kind].class;
}

static void choose_targets(struct injection *injection)
{
    const struct fault *fault = &injection->fault;
    bool hits_daemon = fault->kind == FAULT_DAEMON_RESTART ||
                       fault->kind == FAULT_DAEMON_PARTITION;

    injection->victim = fault->launcher == THE_COORDINATOR
                            ? find_coordinator()
                            : &world.launchers[fault->launcher];
    if (!injection->victim)
        injection->victim = world.launchers;
    for (int node = 0; node <= DAEMON_NODE; node++)
        injection->nodes[node] = fault->kind == FAULT_PARTITION_ALL ||
                                 (fault->kind == FAULT_SPLIT &&
                                  node < DAEMON_NODE && seeded_one_in(3));
    injection->nodes[hits_daemon ? DAEMON_NODE : injection->victim->node] =
        true;
}

static enum loss loss_by(const struct fault *fault)
{
    if (fault_class_of(fault->kind) == FAULT_CLASS_SIGNAL)
        return LOSS_BY_SIGNAL;
    return fault->kind == FAULT_KILL ? LOSS_WITH_CLOSED_PORT : LOSS_IN_SILENCE;
}

/*
 * If the other nodes cannot simply go on, the run has to form anew. Any node
 * may then be late for that.
 */
static void allow_loss(const bool *nodes, const struct fault *fault)
{
    const struct scenario *scenario = world.scenario;
    bool forms_anew = nodes[DAEMON_NODE] || !run_is_steady() ||
                      judge_loss(nodes, loss_by(fault));

    for (EACH_LAUNCHER(launcher))
        launcher->may_be_dropped |= forms_anew || nodes[launcher->node];
    world.loss_until_ms =
        world.now_ms +
        MAX(fault->length_ms, fenced_after_ms(scenario->node_timeout_ms)) +
        scenario->stop_ms + recovery_ms(scenario);
    /*
     * A daemon times all silence anew when a member is back from a substitute.
     */
    if (scenario->daemon)
        world.loss_until_ms += fenced_after_ms(scenario->node_timeout_ms);
    world.faults_over_ms = MAX(world.faults_over_ms, world.loss_until_ms);
}

/* Shortens a fault that the run need not survive, or returns false. */
static bool make_survivable(struct fault *fault, const bool *nodes)
{
    const struct scenario *scenario = world.scenario;
    int harmless_ms = harmless_outage_ms(scenario_silence_limit_ms(scenario));
    enum fault_class class = fault_class_of(fault->kind);
    bool is_signal = class == FAULT_CLASS_SIGNAL;

    if (class == FAULT_CLASS_LOCAL || class == FAULT_CLASS_ARRIVAL ||
        fault->kind == FAULT_CANCEL ||
        (class == FAULT_CLASS_OUTAGE && fault->length_ms <= harmless_ms))
        return true;
    if (nodes[DAEMON_NODE] && fault->kind != FAULT_PARTITION_ALL &&
        run_can_lose_daemon())
        return true;
    if (!scenario->lossless && scenario_tolerates_node_loss(scenario) &&
        world.now_ms >= world.faults_over_ms &&
        (class == FAULT_CLASS_OUTAGE || !judge_loss(nodes, loss_by(fault)))) {
        allow_loss(nodes, fault);
        return true;
    }
    world.ended_by_signal |= is_signal && scenario->lossless;
    fault->length_ms = harmless_ms;
    return is_signal ? scenario->lossless : class == FAULT_CLASS_OUTAGE;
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
    struct injection injection = {.fault = *(const struct fault *)arg};
    struct fault *fault = &injection.fault;
    enum fault_class class = fault_class_of(fault->kind);
    int64_t earliest_ms =
        class == FAULT_CLASS_LOCAL || class == FAULT_CLASS_SIGNAL
            ? world.loss_until_ms
            : world.faults_over_ms;

    if (world.cancelled_ms != NEVER)
        return;
    if (world.scenario->survivable && world.now_ms < earliest_ms) {
        event_queue_add(earliest_ms, fault_inject, arg);
        return;
    }
    choose_targets(&injection);
    if (world.scenario->survivable && !make_survivable(fault, injection.nodes))
        return;
    world_trace("%s hits %s, for %dms", fault_table[fault->kind].name,
                injection.victim->id, fault->length_ms);
    world.disturbed |= class != FAULT_CLASS_LOCAL;
    if (class == FAULT_CLASS_OUTAGE)
        survivable_note_outage(injection.nodes, fault);
    fault_table[fault->kind].apply(&injection);
}
