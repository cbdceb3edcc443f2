#include "tests/simulation/scenario.h"

#include "src/wire/timing.h"
#include "tests/support/seeded_random.h"

#define RECONNECTION_MS (DIAL_GAP_MAX_MS + 10 * MAX_LATENCY_MS)

bool scenario_is_flexible(const struct scenario *scenario)
{
    return scenario->min_nodes < scenario->max_nodes || scenario->spares > 0;
}

int scenario_patience_ms(const struct scenario *scenario)
{
    return scenario_is_flexible(scenario)
               ? MIN(scenario->node_timeout_ms, QUIET_MS)
               : scenario->node_timeout_ms;
}

int harmless_outage_ms(int patience_ms)
{
    return patience_ms - (int)heartbeat_interval_ms(patience_ms, false, 1) -
           RECONNECTION_MS;
}

int recovery_ms(const struct scenario *scenario)
{
    /*
     * A link that died without a word is given up after a third of the timeout.
     */
    return MIN(scenario->node_timeout_ms / 3, 10000) +
           2 * (int)heartbeat_interval_ms(scenario->node_timeout_ms, false, 1) +
           RECONNECTION_MS;
}

/* Short times are as likely as long ones, since races hide in them. */
static int draw_time(int most_ms)
{
    return dice_between(0, most_ms >> dice_between(0, 3) * 3);
}

static void draw_size(struct scenario *scenario)
{
    int launchers = dice_between(1, dice_one_in(40) ? MAX_LAUNCHERS : 7);

    scenario->tasks = dice_one_in(3) ? dice_between(1, MIN(launchers, 4)) : 1;
    scenario->nodes = launchers / scenario->tasks;
    scenario->min_nodes = scenario->max_nodes = scenario->nodes;
    scenario->numbered = dice_one_in(2);
    if (dice_one_in(2)) {
        scenario->min_nodes = dice_between(
            1, dice_one_in(2) ? scenario->nodes : (scenario->nodes + 1) / 2);
        scenario->max_nodes = scenario->numbered
                                  ? scenario->nodes
                                  : scenario->nodes + dice_between(-2, 1);
        scenario->max_nodes = MAX(scenario->max_nodes, scenario->min_nodes);
    } else if (dice_one_in(2)) {
        scenario->spares = dice_between(0, scenario->nodes / 2);
        scenario->min_nodes = scenario->max_nodes -= scenario->spares;
    }
    scenario->daemon = dice_between(1, 5) <= 2;
    if (!scenario->numbered)
        scenario->host = dice_between(0, scenario->nodes * scenario->tasks - 1);
}

static enum fault_kind draw_kind(const struct scenario *scenario)
{
    static const enum fault_kind passing[] = {
        FAULT_WORKER, FAULT_WORKER,  FAULT_WORKER,    FAULT_COLLATERAL,
        FAULT_RESET,  FAULT_RESET,   FAULT_PARTITION, FAULT_PARTITION,
        FAULT_SPLIT,  FAULT_LINK,    FAULT_DEAF,      FAULT_MUTE,
        FAULT_FREEZE, FAULT_BLACKOUT};
    static const enum fault_kind ending[] = {
        FAULT_FINAL_WORKER, FAULT_STUCK_WORKER, FAULT_SIGTERM, FAULT_CTRL_C};
    static const enum fault_kind losing[] = {FAULT_KILL, FAULT_POWER_CUT,
                                             FAULT_SIGTERM};

    if (dice_one_in(16))
        return DICE_PICK(ending);
    if (!scenario->mild && dice_one_in(4))
        return DICE_PICK(losing);
    if (scenario->daemon && dice_one_in(4))
        return dice_one_in(2) ? FAULT_DAEMON_CUT : FAULT_DAEMON_RESTART;
    return DICE_PICK(passing);
}

static int draw_outage(const struct scenario *scenario)
{
    int patience_ms = scenario_patience_ms(scenario);
    int harmless_ms = harmless_outage_ms(patience_ms);

    /* Leases end, and nodes are lost, around the timeout. */
    if (dice_one_in(4))
        return dice_between(harmless_ms, patience_ms + 2 * RECONNECTION_MS);
    if (dice_one_in(3))
        return dice_between(harmless_ms,
                            MIN(6 * patience_ms, JOIN_TIMEOUT_MS * 2 / 3));
    return dice_one_in(4) ? harmless_ms : draw_time(harmless_ms);
}

/* A second fault does most harm as the first one takes effect. */
static int draw_gap(const struct scenario *scenario)
{
    if (dice_one_in(5))
        return scenario_patience_ms(scenario) + dice_between(-1000, 2500);
    return draw_time(scenario->work_ms);
}

static void draw_faults(struct scenario *scenario)
{
    int count = dice_between(1, MAX_FAULTS);
    int at_ms = dice_one_in(4) ? 0
                               : scenario->arrival_ms +
                                     (scenario->nodes < scenario->max_nodes
                                          ? scenario->last_call_ms
                                          : 0) +
                                     500;

    for (int i = 0; i < count; i++) {
        struct fault *fault = &scenario->faults[i];

        if (i > 0 && fault[-1].kind == FAULT_CTRL_C && dice_one_in(2)) {
            *fault = fault[-1];
            fault->at_ms += draw_time(scenario->stop_ms);
            continue;
        }
        at_ms += draw_gap(scenario);
        scenario->lurks[i] = dice_one_in(5);
        fault->at_ms = at_ms;
        fault->kind = draw_kind(scenario);
        fault->launcher =
            dice_one_in(3)
                ? THE_COORDINATOR
                : dice_between(0, scenario->nodes * scenario->tasks - 1);
        if (fault->kind < FAULT_RESET)
            fault->length_ms = draw_time(2 * COLLATERAL_PATIENCE_MS);
        else if (fault->kind > FAULT_RESET && fault->kind < FAULT_KILL)
            fault->length_ms = draw_outage(scenario);
        if (i > 0 &&
            (fault[-1].kind == FAULT_KILL ||
             fault[-1].kind == FAULT_POWER_CUT) &&
            dice_one_in(3))
            *fault = (struct fault){FAULT_RELAUNCH, at_ms,
                                    fault[-1].launcher == THE_COORDINATOR
                                        ? scenario->host
                                        : fault[-1].launcher,
                                    0};
    }
}

/* A run that could go on with few nodes, and little but long outages. */
static void brew_storm(struct scenario *scenario)
{
    static const enum fault_kind kinds[] = {
        FAULT_WORKER, FAULT_SIGTERM, FAULT_PARTITION, FAULT_PARTITION,
        FAULT_SPLIT,  FAULT_SPLIT,   FAULT_LINK,      FAULT_DEAF,
        FAULT_MUTE,   FAULT_FREEZE,  FAULT_KILL,      FAULT_POWER_CUT};
    int at_ms = scenario->arrival_ms + 2000;

    scenario->tasks = dice_one_in(4) ? 2 : 1;
    scenario->nodes = dice_between(2, 7);
    scenario->spares = dice_one_in(4);
    scenario->max_nodes = scenario->nodes - scenario->spares;
    scenario->min_nodes = dice_between(1, (scenario->max_nodes + 1) / 2);
    scenario->host =
        scenario->numbered ? 0 : dice_between(0, scenario->nodes - 1);
    scenario->daemon = dice_one_in(3);
    scenario->latecomer = scenario->nodes - 1;
    scenario->max_restarts = 3;
    scenario->node_timeout_ms = 10000;
    scenario->work_ms = dice_between(20000, 60000);
    scenario->stop_ms = draw_time(8000);
    scenario->mild = false;
    scenario->tame = dice_one_in(3);
    for (int i = 0; i < MAX_FAULTS / 2; i++) {
        struct fault *fault = &scenario->faults[i];

        at_ms += draw_gap(scenario) / dice_between(1, 2);
        *fault = (struct fault){
            DICE_PICK(kinds), at_ms,
            dice_one_in(3)
                ? THE_COORDINATOR
                : dice_between(0, scenario->nodes * scenario->tasks - 1),
            dice_between(6000, dice_one_in(2) ? 16000 : 60000)};
        if (scenario->daemon && dice_one_in(3))
            fault->kind =
                dice_one_in(2) ? FAULT_DAEMON_CUT : FAULT_DAEMON_RESTART;
        if (fault->kind == FAULT_WORKER || fault->kind >= FAULT_KILL)
            fault->length_ms = 0;
        scenario->lurks[i] = dice_one_in(4);
    }
    scenario->faults[MAX_FAULTS / 2] = (struct fault){
        FAULT_RELAUNCH, at_ms + draw_gap(scenario), scenario->host, 0};
}

struct scenario scenario_draw(int seed)
{
    static const int timeouts_ms[] = {10000, 10000, 30000, 90000, 300000};
    struct scenario scenario = {.seed = seed};

    dice_seed(seed);
    draw_size(&scenario);
    scenario.max_restarts = dice_between(0, 3);
    scenario.node_timeout_ms = DICE_PICK(timeouts_ms);
    /* Leases need many beats, which make long runs slow to play. */
    if (scenario_is_flexible(&scenario) && !dice_one_in(8))
        scenario.node_timeout_ms = timeouts_ms[0];
    scenario.last_call_ms = draw_time(30000);
    scenario.arrival_ms = draw_time(10000);
    scenario.latecomer = dice_between(0, scenario.nodes * scenario.tasks - 1);
    scenario.lateness_ms = dice_one_in(4) ? draw_time(60000) : 0;
    scenario.work_ms =
        dice_between(1000, (scenario_is_flexible(&scenario) ? 6 : 2) *
                               scenario_patience_ms(&scenario));
    scenario.stop_ms = draw_time(40000);
    scenario.mild = dice_one_in(scenario_is_flexible(&scenario) ? 4 : 2);
    scenario.tame =
        scenario.mild || (scenario_is_flexible(&scenario) && dice_one_in(3));
    if (dice_one_in(2))
        brew_storm(&scenario);
    else
        draw_faults(&scenario);
    return scenario;
}
