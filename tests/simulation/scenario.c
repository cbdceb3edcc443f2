#include "scenario.h"

#include "rendezvous/timing.h"
#include "tests/unit/dice.h"

#define RECONNECTION_MS (DIAL_GAP_MAX_MS + 10 * MAX_LATENCY_MS)

int harmless_outage_ms(int patience_ms)
{
    return patience_ms - (int)heartbeat_interval_ms(patience_ms) -
           RECONNECTION_MS;
}

int recovery_ms(const struct scenario *scenario)
{
    return 3 * (int)heartbeat_interval_ms(scenario->node_timeout_ms) +
           RECONNECTION_MS;
}

/* Short times are as likely as long ones, since races hide in them. */
static int draw_time(int most_ms)
{
    return dice_between(0, most_ms >> dice_between(0, 3) * 3);
}

static void draw_size(struct scenario *scenario)
{
    int launchers = dice_between(1, dice_one_in(20) ? MAX_LAUNCHERS : 6);

    scenario->tasks = dice_one_in(3) ? dice_between(1, MIN(launchers, 4)) : 1;
    scenario->nodes = launchers / scenario->tasks;
    scenario->min_nodes = scenario->max_nodes = scenario->nodes;
    scenario->numbered = dice_one_in(2);
    if (!scenario->numbered && dice_one_in(2)) {
        scenario->min_nodes = dice_between(1, scenario->nodes);
        scenario->max_nodes =
            dice_between(scenario->min_nodes, scenario->nodes + 1);
    }
    scenario->daemon = dice_one_in(2);
    if (!scenario->numbered)
        scenario->host = dice_between(0, scenario->nodes * scenario->tasks - 1);
}

static enum fault_kind draw_kind(const struct scenario *scenario)
{
    static const enum fault_kind mild[] = {
        FAULT_WORKER,         FAULT_WORKER,        FAULT_WORKER,
        FAULT_COLLATERAL,     FAULT_RESET,         FAULT_RESET,
        FAULT_PARTITION,      FAULT_PARTITION,     FAULT_BLACKOUT,
        FAULT_DAEMON_RESTART, FAULT_DAEMON_RESTART};
    static const enum fault_kind ending[] = {
        FAULT_FINAL_WORKER, FAULT_STUCK_WORKER, FAULT_SIGTERM, FAULT_CTRL_C};

    if (dice_one_in(8))
        return DICE_PICK(ending);
    if (!scenario->mild && dice_one_in(6))
        return dice_one_in(2) ? FAULT_KILL : FAULT_POWER_CUT;
    return DICE_PICK(mild);
}

static int draw_outage(const struct scenario *scenario)
{
    int harmless_ms = harmless_outage_ms(scenario->node_timeout_ms);

    if (!scenario->mild && dice_one_in(2))
        return dice_between(harmless_ms, 2 * scenario->node_timeout_ms);
    return dice_one_in(4) ? harmless_ms : draw_time(harmless_ms);
}

static void draw_faults(struct scenario *scenario)
{
    int count = dice_between(0, MAX_FAULTS);
    int at_ms = 0, calm_ms = 0;

    for (int i = 0; i < count; i++) {
        struct fault *fault = &scenario->faults[i];

        if (i > 0 && fault[-1].kind == FAULT_CTRL_C && dice_one_in(2)) {
            *fault = fault[-1];
            fault->at_ms += draw_time(scenario->stop_ms);
            continue;
        }
        at_ms += draw_time(scenario->work_ms);
        fault->kind = draw_kind(scenario);
        fault->launcher =
            dice_between(0, scenario->nodes * scenario->tasks - 1);
        if (fault->kind < FAULT_RESET) {
            fault->at_ms = at_ms;
            fault->length_ms = draw_time(2 * COLLATERAL_PATIENCE_MS);
            continue;
        }
        fault->at_ms = scenario->mild ? MAX(at_ms, calm_ms) : at_ms;
        fault->length_ms =
            fault->kind == FAULT_RESET ? 0 : draw_outage(scenario);
        calm_ms = fault->at_ms + fault->length_ms + recovery_ms(scenario);
    }
}

struct scenario scenario_draw(int seed)
{
    static const int timeouts_ms[] = {10000, 10000, 30000, 90000, 300000};
    struct scenario scenario = {.seed = seed};

    dice_seed(seed);
    draw_size(&scenario);
    scenario.max_restarts = dice_between(0, 3);
    scenario.node_timeout_ms = DICE_PICK(timeouts_ms);
    scenario.last_call_ms = draw_time(30000);
    scenario.arrival_ms = draw_time(10000);
    scenario.latecomer = dice_between(0, scenario.nodes * scenario.tasks - 1);
    scenario.lateness_ms = dice_one_in(4) ? draw_time(60000) : 0;
    scenario.work_ms = dice_between(1000, 2 * scenario.node_timeout_ms);
    scenario.stop_ms = draw_time(40000);
    scenario.mild = dice_one_in(2);
    draw_faults(&scenario);
    return scenario;
}
