/* Carries out a scenario's faults, and notes whom they excuse. */
#include <signal.h>

#include "tests/unit/dice.h"
#include "world.h"

#define COLLATERAL_SPREAD_MS 500

static void trouble(struct launcher *launcher, const struct fault *fault)
{
    launcher->troubled_until_ms =
        MAX(launcher->troubled_until_ms,
            world.now_ms + fault->length_ms + recovery_ms(world.scenario));
    launcher->longest_outage_ms =
        MAX(launcher->longest_outage_ms, fault->length_ms);
}

/* Its peers may notice, and exit, before it does. */
static void fail_worker(struct launcher *victim, const struct fault *fault)
{
    int known = world.failure_count;

    workers_fail(victim, BLAME_PRIMARY, fault->kind == FAULT_FINAL_WORKER,
                 fault->length_ms);
    if (world.failure_count == known || dice_one_in(2))
        return;
    for (EACH_LAUNCHER(peer))
        if (peer->cohort == victim->cohort && dice_one_in(2))
            workers_fail(peer, BLAME_COLLATERAL, false,
                         dice_between(0, COLLATERAL_SPREAD_MS));
}

static void send_signal(struct launcher *launcher, int signal)
{
    if (!launcher->member)
        return;
    world.impatient |= launcher->signalled && signal == SIGINT;
    launcher->signalled = true;
    member_signalled(launcher->member, signal, launcher_now(launcher));
    launcher_settle(launcher);
}

static void crash(struct launcher *launcher)
{
    world.coordinator_died |= launcher_hosts(launcher);
    launcher->crashed = true;
    launcher_exit(launcher);
}

static void start_daemon(void *arg)
{
    world.listening = true;
}

/* Nothing can rebuild a run whose start or verdict has reached only some. */
static void look_for_half_told_news(void *arg)
{
    for (EACH_LAUNCHER(told)) {
        int peers = 0, decided = 0;

        for (EACH_LAUNCHER(peer)) {
            peers += peer->cohort == told->cohort;
            decided += peer->cohort == told->cohort && peer->has_verdict;
        }
        world.beyond_rebuilding |=
            told->cohort &&
            (peers < told->members || (decided > 0 && decided < peers));
    }
}

static void restart_daemon(const struct fault *fault)
{
    for (EACH_LAUNCHER(launcher))
        trouble(launcher, fault);
    coordinator_exit();
    agenda_add(world.now_ms + MAX_LATENCY_MS + 1, look_for_half_told_news,
               NULL);
    timer_set(&world.daemon_start, world.now_ms + fault->length_ms,
              start_daemon, NULL);
}

void fault_strike(void *arg)
{
    const struct fault *fault = arg;
    struct launcher *victim = &world.launchers[fault->launcher];

    world_trace("fault of kind %d strikes %s, for %dms", fault->kind,
                victim->id, fault->length_ms);
    switch (fault->kind) {
    case FAULT_NONE:
        break;
    case FAULT_WORKER:
    case FAULT_FINAL_WORKER:
        fail_worker(victim, fault);
        break;
    case FAULT_COLLATERAL:
        workers_fail(victim, BLAME_COLLATERAL, false, 0);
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
        if (victim->connection && !launcher_hosts(victim)) {
            trouble(victim, fault);
            network_reset(victim->connection);
        }
        break;
    case FAULT_PARTITION:
    case FAULT_BLACKOUT:
        for (EACH_LAUNCHER(launcher))
            if (network_is_remote(launcher) && (fault->kind == FAULT_BLACKOUT ||
                                                launcher->node == victim->node))
                trouble(launcher, fault);
        break;
    case FAULT_DAEMON_RESTART:
        if (world.scenario->daemon)
            restart_daemon(fault);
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
    }
}
