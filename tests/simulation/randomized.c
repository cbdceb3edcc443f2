/* Plays seeded scenarios. See tests/README.md for the variables. */
#include <stdio.h>
#include <stdlib.h>

#include "src/util/parse.h"
#include "tests/simulation/world.h"
#include "tests/support/unit.h"

#define USUAL_SCHEDULES 1000
#define USUAL_MAX_BROKEN 100
/* One in so many runs has --hold. */
#define HOLD_PERIOD 6

static int variable(const char *name, int fallback)
{
    const char *text = getenv(name);
    int value = fallback;

    ck_assert_msg(!text || parse_int(text, 0, INT_MAX / 2, &value),
                  "%s must be a number", name);
    return value;
}

/* The rules would hold trivially if the scenarios never got this far. */
enum situation {
    SITUATION_RESTART,
    SITUATION_RESTART_BY_HAND,
    SITUATION_GROWTH,
    SITUATION_SHRINKING,
    SITUATION_SPARE_USED,
    SITUATION_TAKEOVER,
    SITUATION_SUBSTITUTE,
    SITUATION_REDIRECT,
    SITUATION_KEEPER_KILL,
    SITUATION_SURVIVABLE_LOSS,
    SITUATION_STRAGGLER_REPLACED,
    SITUATION_SHARD_REPEATED,
    SITUATION_SHARDS_AFTER_TAKEOVER,
    SITUATION_COUNT
};

static const char *const situation_names[SITUATION_COUNT] = {
    [SITUATION_RESTART] = "restarts",
    [SITUATION_RESTART_BY_HAND] = "attempts by hand after the last restart",
    [SITUATION_GROWTH] = "attempts with more nodes",
    [SITUATION_SHRINKING] = "attempts with fewer nodes",
    [SITUATION_SPARE_USED] = "spares used",
    [SITUATION_TAKEOVER] = "takeovers",
    [SITUATION_SUBSTITUTE] = "substitutes for the daemon",
    [SITUATION_REDIRECT] = "redirects",
    [SITUATION_KEEPER_KILL] = "leases ended by a keeper",
    [SITUATION_SURVIVABLE_LOSS] = "runs that had to survive a loss",
    [SITUATION_STRAGGLER_REPLACED] = "stragglers replaced",
    [SITUATION_SHARD_REPEATED] = "shards granted again after a loss",
    [SITUATION_SHARDS_AFTER_TAKEOVER] = "queues finished after a takeover",
};

struct coverage {
    int endings[CAUSE_KIND_COUNT];
    int situations[SITUATION_COUNT];
    int excuses[EXCUSE_COUNT];
};

static void note_coverage(struct coverage *coverage)
{
    int *counts = coverage->situations;

    for (EACH_LAUNCHER(launcher))
        coverage->endings[launcher->verdict.run_state.cause.kind] +=
            launcher->finished;
    for (int i = 1; i < world.attempt_count; i++) {
        const struct sim_attempt *last = world.attempts[i - 1];
        const struct sim_attempt *next = world.attempts[i];

        counts[SITUATION_RESTART] += next->restarts > last->restarts;
        counts[SITUATION_RESTART_BY_HAND] +=
            world.restarted_by_hand &&
            !scenario_tolerates_node_loss(world.scenario) &&
            last->restarts == world.scenario->max_restarts;
        counts[SITUATION_GROWTH] += next->nodes > last->nodes;
        counts[SITUATION_SHRINKING] += next->nodes < last->nodes;
        counts[SITUATION_SPARE_USED] +=
            world.scenario->spares && next->restarts == last->restarts;
        counts[SITUATION_STRAGGLER_REPLACED] +=
            attempt_has_straggler(last) && !attempt_has_straggler(next);
    }
    coverage->excuses[world.excuse] +=
        scenario_tolerates_node_loss(world.scenario);
    counts[SITUATION_TAKEOVER] += world.takeovers;
    counts[SITUATION_SUBSTITUTE] += world.substitutes;
    counts[SITUATION_REDIRECT] += world.redirects;
    counts[SITUATION_KEEPER_KILL] += world.keeper_kills;
    counts[SITUATION_SURVIVABLE_LOSS] += world.loss_until_ms > 0;
    counts[SITUATION_SHARD_REPEATED] += world.repeated_shards;
    counts[SITUATION_SHARDS_AFTER_TAKEOVER] +=
        world.scenario->shards && world.takeovers && world.success_sent;
}

static void check_coverage(const struct coverage *coverage)
{
    for (int i = 0; i < SITUATION_COUNT; i++) {
        printf("%7d %s\n", coverage->situations[i], situation_names[i]);
        ck_assert_msg(coverage->situations[i] > 0, "there are no %s",
                      situation_names[i]);
    }
    printf("%7d runs that tolerate node loss had to finish\n",
           coverage->excuses[EXCUSE_NONE]);
    for (int i = EXCUSE_NONE + 1; i < EXCUSE_COUNT; i++)
        printf("%7d did not, since %s\n", coverage->excuses[i], excuse_text(i));
    /* A failed assertion ends the process without a flush. */
    fflush(stdout);
    for (int kind = CAUSE_NONE; kind <= CAUSE_REFUSED; kind++)
        ck_assert_msg(coverage->endings[kind] > 0 || kind == CAUSE_OOM,
                      "no run ends in %s", cause_kind_name(kind));
}

START_TEST(no_schedule_breaks_a_rule)
{
    int first = variable("SIMULATION_SEED", 0);
    int count = variable("SIMULATION_SCHEDULES",
                         getenv("SIMULATION_SEED") ? 1 : USUAL_SCHEDULES);
    int max_broken = variable("SIMULATION_MAX_BROKEN", USUAL_MAX_BROKEN);
    struct coverage coverage = {0};
    int broken = 0;

    for (int seed = first; seed < first + count && broken < max_broken;
         seed++) {
        struct scenario scenario = scenario_draw(seed);

        if (seed % HOLD_PERIOD == HOLD_PERIOD - 1 && !scenario.shards)
            scenario_add_hold(&scenario);

        const char *violation = world_play(&scenario);

        if (violation)
            fprintf(stderr, "SIMULATION_SEED=%d: %s\n", seed, violation);
        broken += violation != NULL;
        note_coverage(&coverage);
        world_clear();
    }
    if (count >= USUAL_SCHEDULES && broken < max_broken)
        check_coverage(&coverage);
    ck_assert_int_eq(broken, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    /* Each scenario ends by itself, since its simulated time is limited. */
    tcase_set_timeout(tests, 0);
    tcase_add_test(tests, no_schedule_breaks_a_rule);
}
