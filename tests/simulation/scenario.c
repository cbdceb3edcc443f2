/*
 * Draws scenarios from seeds. Half are a mix of all faults in a run of any
 * shape. The others are small elastic runs, where failover has most to do: with
 * a series of long outages, or with losses that fresh launchers follow.
 */
#include "tests/simulation/scenario.h"

#include "src/wire/timing.h"
#include "tests/support/seeded_random.h"

/* The dialer's longest time between two tries on a dead network. */
#define DIAL_INTERVAL_MAX_MS 2500
#define RECONNECTION_MS (DIAL_INTERVAL_MAX_MS + 10 * MAX_LATENCY_MS)
/*
 * A run that waits in vain is slow to play, so small timeouts get a short wait.
 */
#define SHORT_JOIN_TIMEOUT_MS 240000
#define CANCEL_SPREAD_MS 1400

bool scenario_is_slurm_step(const struct scenario *scenario)
{
    return scenario->numbered && !scenario->is_static && !scenario->daemon;
}

int scenario_join_timeout_ms(const struct scenario *scenario)
{
    return scenario->join_timeout_ms ? scenario->join_timeout_ms
                                     : DEFAULT_JOIN_TIMEOUT_MS;
}

bool scenario_is_elastic(const struct scenario *scenario)
{
    return scenario->min_nodes < scenario->max_nodes || scenario->spares > 0;
}

bool scenario_tolerates_node_loss(const struct scenario *scenario)
{
    return scenario_is_elastic(scenario) ||
           (scenario->shards && scenario->max_nodes > 1);
}

int scenario_silence_limit_ms(const struct scenario *scenario)
{
    return scenario_tolerates_node_loss(scenario)
               ? MIN(scenario->node_timeout_ms, SILENCE_WARNING_MS)
               : scenario->node_timeout_ms;
}

int harmless_outage_ms(int silence_limit_ms)
{
    return silence_limit_ms -
           (int)heartbeat_interval_ms(silence_limit_ms, false, 1) -
           RECONNECTION_MS;
}

int recovery_ms(const struct scenario *scenario)
{
    /* A member replaces a silent connection after a third of the timeout. */
    return MIN(scenario->node_timeout_ms / 3, 10000) +
           2 * (int)heartbeat_interval_ms(scenario->node_timeout_ms, false, 1) +
           RECONNECTION_MS;
}

/* Short times are as likely as long ones, since races hide in them. */
static int draw_time(int most_ms)
{
    return seeded_between(0, most_ms >> seeded_between(0, 3) * 3);
}

static void draw_size(struct scenario *scenario)
{
    int launchers = seeded_between(1, seeded_one_in(40) ? MAX_LAUNCHERS : 7);

    scenario->tasks =
        seeded_one_in(3) ? seeded_between(1, MIN(launchers, 4)) : 1;
    scenario->nodes = launchers / scenario->tasks;
    scenario->min_nodes = scenario->max_nodes = scenario->nodes;
    scenario->numbered = seeded_one_in(2);
    if (seeded_one_in(2)) {
        scenario->min_nodes = seeded_between(
            1, seeded_one_in(2) ? scenario->nodes : (scenario->nodes + 1) / 2);
        scenario->max_nodes = scenario->numbered
                                  ? scenario->nodes
                                  : scenario->nodes + seeded_between(-2, 1);
        scenario->max_nodes = MAX(scenario->max_nodes, scenario->min_nodes);
    } else if (seeded_one_in(2)) {
        scenario->spares = seeded_between(0, scenario->nodes / 2);
        scenario->min_nodes = scenario->max_nodes -= scenario->spares;
    }
    scenario->daemon = seeded_between(1, 5) <= 2;
    if (!scenario->numbered)
        scenario->first_coordinator =
            seeded_between(0, scenario->nodes * scenario->tasks - 1);
}

static enum fault_kind draw_kind(const struct scenario *scenario)
{
    static const enum fault_kind transient[] = {
        FAULT_WORKER,     FAULT_WORKER,        FAULT_WORKER,
        FAULT_PEER_ERROR, FAULT_RESET,         FAULT_RESET,
        FAULT_PARTITION,  FAULT_PARTITION,     FAULT_SPLIT,
        FAULT_LINK,       FAULT_DROP_INBOUND,  FAULT_DROP_OUTBOUND,
        FAULT_FREEZE,     FAULT_PARTITION_ALL, FAULT_NO_DESCRIPTORS};
    static const enum fault_kind fatal[] = {FAULT_FINAL_WORKER,
                                            FAULT_STUCK_WORKER, FAULT_SIGTERM,
                                            FAULT_CTRL_C, FAULT_CANCEL};
    static const enum fault_kind lasting[] = {FAULT_NO_PROGRAM, FAULT_BAD_NODE,
                                              FAULT_BAD_RANK};
    static const enum fault_kind node_losses[] = {FAULT_KILL, FAULT_POWER_CUT,
                                                  FAULT_SIGTERM};

    if (seeded_one_in(16))
        return SEEDED_PICK(fatal);
    if (!scenario->shards && seeded_one_in(16))
        return SEEDED_PICK(lasting);
    if (!scenario->lossless && seeded_one_in(4))
        return SEEDED_PICK(node_losses);
    if (scenario->daemon && seeded_one_in(4))
        return seeded_one_in(2) ? FAULT_DAEMON_PARTITION : FAULT_DAEMON_RESTART;
    return SEEDED_PICK(transient);
}

static int draw_outage(const struct scenario *scenario)
{
    int silence_limit_ms = scenario_silence_limit_ms(scenario);
    int harmless_ms = harmless_outage_ms(silence_limit_ms);

    /* Leases end, and nodes are lost, around the timeout. */
    if (seeded_one_in(4))
        return seeded_between(harmless_ms,
                              silence_limit_ms + 2 * RECONNECTION_MS);
    if (seeded_one_in(3))
        return seeded_between(
            harmless_ms,
            MIN(6 * silence_limit_ms, DEFAULT_JOIN_TIMEOUT_MS * 2 / 3));
    return seeded_one_in(4) ? harmless_ms : draw_time(harmless_ms);
}

/* A second fault does most harm as the first one takes effect. */
static int draw_gap(const struct scenario *scenario)
{
    if (seeded_one_in(5))
        return scenario_silence_limit_ms(scenario) +
               seeded_between(-1000, 2500);
    return draw_time(scenario->work_ms);
}

static void draw_faults(struct scenario *scenario)
{
    int count = seeded_between(1, MAX_FAULTS);
    int at_ms = seeded_one_in(4) ? 0
                                 : scenario->arrival_ms +
                                       (scenario->nodes < scenario->max_nodes
                                            ? scenario->last_call_ms
                                            : 0) +
                                       500;

    for (int i = 0; i < count; i++) {
        struct fault *fault = &scenario->faults[i];

        if (i > 0 && fault[-1].kind == FAULT_CTRL_C && seeded_one_in(2)) {
            *fault = fault[-1];
            fault->at_ms += draw_time(scenario->stop_ms);
            continue;
        }
        at_ms += draw_gap(scenario);
        scenario->waits_for_run_state[i] = seeded_one_in(5);
        fault->at_ms = at_ms;
        fault->kind = draw_kind(scenario);
        fault->launcher =
            seeded_one_in(3)
                ? THE_COORDINATOR
                : seeded_between(0, scenario->nodes * scenario->tasks - 1);
        if (fault->kind == FAULT_CANCEL)
            fault->length_ms = draw_time(CANCEL_SPREAD_MS);
        else if (fault_class_of(fault->kind) == FAULT_CLASS_LOCAL)
            fault->length_ms = draw_time(2 * PEER_ERROR_GRACE_MS);
        else if (fault_class_of(fault->kind) == FAULT_CLASS_OUTAGE &&
                 fault->kind != FAULT_RESET)
            fault->length_ms = draw_outage(scenario);
        if (i > 0 && fault_class_of(fault[-1].kind) == FAULT_CLASS_CRASH &&
            seeded_one_in(3))
            *fault = (struct fault){FAULT_RELAUNCH, at_ms,
                                    fault[-1].launcher == THE_COORDINATOR
                                        ? scenario->first_coordinator
                                        : fault[-1].launcher,
                                    0};
    }
}

/* Draws a small run that can go on with few nodes. */
static void draw_small_run(struct scenario *scenario)
{
    scenario->tasks = seeded_one_in(4) ? 2 : 1;
    scenario->nodes = seeded_between(2, 7);
    if (seeded_one_in(3)) {
        scenario->spares = seeded_between(1, (scenario->nodes + 1) / 2);
        scenario->min_nodes = scenario->max_nodes =
            scenario->nodes - scenario->spares;
    } else {
        scenario->spares = seeded_one_in(4);
        scenario->max_nodes = scenario->nodes - scenario->spares;
        scenario->min_nodes = seeded_between(1, (scenario->max_nodes + 1) / 2);
    }
    scenario->first_coordinator =
        scenario->numbered ? 0 : seeded_between(0, scenario->nodes - 1);
    scenario->daemon = seeded_one_in(3);
    scenario->late_launcher = scenario->nodes - 1;
    scenario->max_restarts = 3;
    scenario->node_timeout_ms = 10000;
    scenario->work_ms = seeded_between(20000, 60000);
    scenario->stop_ms = draw_time(8000);
    scenario->lossless = false;
    scenario->survivable = seeded_one_in(3);
}

static int draw_victim(const struct scenario *scenario)
{
    return seeded_one_in(3)
               ? THE_COORDINATOR
               : seeded_between(0, scenario->nodes * scenario->tasks - 1);
}

static int draw_long_outage(const struct scenario *scenario)
{
    /* This one ends at about the moment of a takeover. */
    if (seeded_one_in(4))
        return (int)fenced_after_ms(scenario->node_timeout_ms) +
               seeded_between(-RECONNECTION_MS, 500);
    return seeded_between(6000, seeded_one_in(2) ? 16000 : 60000);
}

static void draw_outage_series(struct scenario *scenario)
{
    static const enum fault_kind kinds[] = {
        FAULT_WORKER,        FAULT_SIGTERM, FAULT_PARTITION, FAULT_PARTITION,
        FAULT_SPLIT,         FAULT_SPLIT,   FAULT_LINK,      FAULT_DROP_INBOUND,
        FAULT_DROP_OUTBOUND, FAULT_FREEZE,  FAULT_KILL,      FAULT_POWER_CUT,
        FAULT_PARTITION_ALL, FAULT_WORKER};
    int at_ms = scenario->arrival_ms + 2000;

    draw_small_run(scenario);
    for (int i = 0; i < MAX_FAULTS / 2; i++) {
        struct fault *fault = &scenario->faults[i];

        /*
         * The coordinator is lost during the stop, or before the next attempt.
         */
        if (i > 0 && fault[-1].kind == FAULT_WORKER && seeded_one_in(2)) {
            at_ms += seeded_between(0, scenario->stop_ms + 2 * MAX_LATENCY_MS);
            *fault =
                (struct fault){seeded_one_in(2) ? FAULT_KILL : FAULT_POWER_CUT,
                               at_ms, THE_COORDINATOR, 0};
            scenario->waits_for_run_state[i] = seeded_one_in(2);
            continue;
        }
        at_ms += draw_gap(scenario) / seeded_between(1, 2);
        *fault = (struct fault){SEEDED_PICK(kinds), at_ms, 0, 0};
        fault->launcher = draw_victim(scenario);
        if (scenario->daemon && seeded_one_in(3))
            fault->kind = seeded_one_in(2) ? FAULT_DAEMON_PARTITION
                                           : FAULT_DAEMON_RESTART;
        if (fault_class_of(fault->kind) == FAULT_CLASS_OUTAGE)
            fault->length_ms = draw_long_outage(scenario);
        scenario->waits_for_run_state[i] = seeded_one_in(4);
    }
    at_ms += draw_gap(scenario);
    scenario->faults[MAX_FAULTS / 2] =
        (struct fault){seeded_one_in(4) ? FAULT_CANCEL : FAULT_RELAUNCH_ALL,
                       at_ms, 0, CANCEL_SPREAD_MS};
    if (!scenario->shards && seeded_one_in(6)) {
        struct fault *fault = &scenario->faults[MAX_FAULTS / 2 + 1];

        /* The node is sick from the start. */
        fault->kind = seeded_one_in(2) ? FAULT_NO_PROGRAM : FAULT_BAD_NODE;
        fault->launcher = draw_victim(scenario);
        fault->length_ms = draw_time(2000);
    }
}

/* In each round the endpoint's host is hit, and then several nodes arrive. */
static void draw_arrival_series(struct scenario *scenario)
{
    static const enum fault_kind losses[] = {FAULT_KILL, FAULT_POWER_CUT,
                                             FAULT_SIGTERM};
    static const enum fault_kind others[] = {
        FAULT_KILL, FAULT_POWER_CUT, FAULT_PARTITION, FAULT_SPLIT,
        FAULT_LINK, FAULT_FREEZE,    FAULT_WORKER,    FAULT_RESET};
    int at_ms = scenario->arrival_ms + 2000;
    struct fault *fault = scenario->faults;

    draw_small_run(scenario);
    scenario->survivable = false;
    scenario->last_call_ms = draw_time(4000);
    for (int round = 0; round < 2; round++) {
        at_ms += draw_gap(scenario);
        *fault++ = scenario->daemon
                       ? (struct fault){FAULT_DAEMON_RESTART, at_ms, 0,
                                        draw_time(20000)}
                       : (struct fault){SEEDED_PICK(losses), at_ms,
                                        scenario->first_coordinator, 0};
        if (seeded_one_in(2)) {
            at_ms += draw_time(15000);
            *fault = (struct fault){SEEDED_PICK(others), at_ms, 0, 0};
            fault->launcher = draw_victim(scenario);
            if (fault_class_of(fault->kind) == FAULT_CLASS_OUTAGE &&
                fault->kind != FAULT_RESET)
                fault->length_ms = draw_outage(scenario);
            fault++;
        }
        at_ms += draw_time(20000);
        *fault++ = (struct fault){FAULT_RELAUNCH_ALL, at_ms, 0, 0};
        for (int count = seeded_between(0, 3); count > 0; count--)
            *fault++ =
                (struct fault){FAULT_NEW_NODE,
                               MAX(at_ms + seeded_between(-500, 500), 0), 0, 0};
    }
}

/*
 * Slurm never starts a task of a step again, so a numbered run with fresh
 * launchers is static. That has no MIN:MAX, and no rank for a new node.
 */
static void fit_arrivals_to_run(struct scenario *scenario)
{
    if (!scenario->numbered)
        return;
    scenario->is_static =
        scenario->min_nodes == scenario->max_nodes && seeded_one_in(2);
    for (int i = 0; i < MAX_FAULTS; i++) {
        struct fault *fault = &scenario->faults[i];

        if (fault->kind == FAULT_NEW_NODE ||
            (fault_class_of(fault->kind) == FAULT_CLASS_ARRIVAL &&
             !scenario->is_static))
            *fault =
                (struct fault){FAULT_RESET, fault->at_ms, fault->launcher, 0};
    }
}

static bool has_lasting_fault(const struct scenario *scenario)
{
    for (int i = 0; i < MAX_FAULTS; i++)
        if (scenario->faults[i].kind == FAULT_NO_PROGRAM ||
            scenario->faults[i].kind == FAULT_BAD_NODE)
            return true;
    return false;
}

static void draw_shards(struct scenario *scenario)
{
    scenario->shards = seeded_between(1, MAX_SHARDS);
    scenario->broken_shards =
        seeded_one_in(3) ? seeded_between(1, MIN(scenario->shards, 3)) : 0;
    scenario->shard_dir = seeded_one_in(2);
}

/* This comes last, since it adjusts the run and the faults that were drawn. */
static void draw_options(struct scenario *scenario)
{
    if (scenario->shards) {
        /* Each shard has its retries, and the run has no restarts. */
        scenario->max_restarts = 0;
        /* A worker's failure thus ends the run, which would test little. */
        for (int i = 0; i < MAX_FAULTS; i++)
            if (scenario->faults[i].kind == FAULT_WORKER && !seeded_one_in(8))
                scenario->faults[i] =
                    (struct fault){FAULT_RESET, scenario->faults[i].at_ms,
                                   scenario->faults[i].launcher, 0};
    } else if (scenario->spares > 0 && !has_lasting_fault(scenario) &&
               seeded_one_in(2)) {
        scenario->has_straggler = true;
        scenario->slow_node = seeded_between(0, scenario->max_nodes - 1);
        scenario->checkpoint_ms = seeded_one_in(2) ? draw_time(10000) : 0;
    }
    scenario->no_store = seeded_one_in(8);
    scenario->restart_backoff_ms = seeded_one_in(2) ? 60000 : 0;
    if (scenario_tolerates_node_loss(scenario) &&
        scenario->node_timeout_ms <= 10000)
        scenario->join_timeout_ms = SHORT_JOIN_TIMEOUT_MS;
    fit_arrivals_to_run(scenario);
}

void scenario_add_hold(struct scenario *scenario)
{
    scenario->hold_ms = seeded_between(1000, 120000);
    scenario->max_restarts = seeded_one_in(3);
    scenario->survivable = false;
    for (int i = 0; i < MAX_FAULTS; i++) {
        struct fault *fault = &scenario->faults[i];

        if (fault->kind == FAULT_NONE)
            *fault = (struct fault){FAULT_RESTART_BY_HAND,
                                    fault[-1].at_ms + draw_gap(scenario),
                                    draw_victim(scenario), 0};
        else if (seeded_one_in(5))
            *fault =
                (struct fault){i > 0 && seeded_one_in(2) ? FAULT_RESTART_BY_HAND
                                                         : FAULT_WORKER,
                               fault->at_ms, fault->launcher, 0};
    }
}

struct scenario scenario_draw(int seed)
{
    static const int timeouts_ms[] = {10000, 10000, 30000, 90000, 300000};
    struct scenario scenario = {.seed = seed};

    seeded_seed(seed);
    draw_size(&scenario);
    if (seeded_one_in(5))
        draw_shards(&scenario);
    scenario.max_restarts = seeded_between(0, 3);
    scenario.node_timeout_ms = SEEDED_PICK(timeouts_ms);
    /* Leases need many heartbeats, which make long runs slow to play. */
    if (scenario_tolerates_node_loss(&scenario) && !seeded_one_in(8))
        scenario.node_timeout_ms = timeouts_ms[0];
    scenario.last_call_ms = draw_time(30000);
    scenario.arrival_ms = draw_time(10000);
    scenario.late_launcher =
        seeded_between(0, scenario.nodes * scenario.tasks - 1);
    scenario.lateness_ms = seeded_one_in(4) ? draw_time(60000) : 0;
    scenario.work_ms =
        seeded_between(1000, (scenario_tolerates_node_loss(&scenario) ? 6 : 2) *
                                 scenario_silence_limit_ms(&scenario));
    scenario.stop_ms = draw_time(40000);
    scenario.lossless =
        seeded_one_in(scenario_tolerates_node_loss(&scenario) ? 4 : 2);
    scenario.survivable =
        scenario.lossless ||
        (scenario_tolerates_node_loss(&scenario) && seeded_one_in(3));
    if (seeded_one_in(2))
        draw_faults(&scenario);
    else if (seeded_one_in(3))
        draw_arrival_series(&scenario);
    else
        draw_outage_series(&scenario);
    draw_options(&scenario);
    return scenario;
}
