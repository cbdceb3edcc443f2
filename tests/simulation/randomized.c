/* Plays seeded scenarios. See tests/README.md for the variables. */
#include <stdio.h>
#include <stdlib.h>

#include "src/util/parse.h"
#include "tests/simulation/world.h"
#include "tests/support/unit.h"

#define USUAL_SCHEDULES 1000
#define MAX_REPORTED 100

static int variable(const char *name, int fallback)
{
    const char *text = getenv(name);
    int value = fallback;

    ck_assert_msg(!text || parse_int(text, 0, INT_MAX / 2, &value),
                  "%s must be a number", name);
    return value;
}

/* Rules hold trivially in runs where nothing happens. */
struct coverage {
    int endings[CAUSE_KIND_COUNT];
    int restarted, grown, shrunk, replaced;
    int takeovers, substitutes, redirects, keeper_kills, survivable_losses;
};

static void note_coverage(struct coverage *coverage)
{
    for (EACH_LAUNCHER(launcher))
        coverage->endings[launcher->verdict.run_state.cause.kind] +=
            launcher->finished;
    for (int i = 1; i < world.attempt_count; i++) {
        const struct sim_attempt *last = world.attempts[i - 1];
        const struct sim_attempt *next = world.attempts[i];

        coverage->restarted += next->restarts > last->restarts;
        coverage->grown += next->nodes > last->nodes;
        coverage->shrunk += next->nodes < last->nodes;
        coverage->replaced +=
            world.scenario->spares && next->restarts == last->restarts;
    }
    coverage->takeovers += world.takeovers;
    coverage->substitutes += world.substitutes;
    coverage->redirects += world.redirects;
    coverage->keeper_kills += world.keeper_kills;
    coverage->survivable_losses += world.loss_until_ms > 0;
}

static void check_coverage(const struct coverage *coverage)
{
    printf("%d restarts, %d growths, %d shrinkings, %d spares used, %d "
           "takeovers, %d stand-ins\n",
           coverage->restarted, coverage->grown, coverage->shrunk,
           coverage->replaced, coverage->takeovers, coverage->substitutes);
    ck_assert(coverage->restarted && coverage->grown && coverage->shrunk &&
              coverage->replaced);
    ck_assert(coverage->takeovers && coverage->substitutes &&
              coverage->redirects);
    ck_assert(coverage->keeper_kills && coverage->survivable_losses);
    for (int kind = CAUSE_NONE; kind <= CAUSE_REFUSED; kind++)
        ck_assert_msg(coverage->endings[kind] > 0 || kind == CAUSE_OOM,
                      "no run ends in %s", cause_kind_name(kind));
}

START_TEST(no_schedule_breaks_a_rule)
{
    int first = variable("SIMULATION_SEED", 0);
    int count = variable("SIMULATION_SCHEDULES",
                         getenv("SIMULATION_SEED") ? 1 : USUAL_SCHEDULES);
    struct coverage coverage = {0};
    int broken = 0;

    for (int seed = first; seed < first + count && broken < MAX_REPORTED;
         seed++) {
        struct scenario scenario = scenario_draw(seed);
        const char *violation = world_play(&scenario);

        if (violation)
            fprintf(stderr, "SIMULATION_SEED=%d: %s\n", seed, violation);
        broken += violation != NULL;
        note_coverage(&coverage);
        world_clear();
    }
    if (count >= USUAL_SCHEDULES && broken < MAX_REPORTED)
        check_coverage(&coverage);
    ck_assert_int_eq(broken, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    /* Simulated time is bounded, and so is the work. */
    tcase_set_timeout(tests, 0);
    tcase_add_test(tests, no_schedule_breaks_a_rule);
}
