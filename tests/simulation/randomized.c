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
    int takeovers, stand_ins, redirects, keeper_kills, survivable_losses;
};

static void note_coverage(struct coverage *source_address)
{
    for (EACH_LAUNCHER(launcher))
        source_address->endings[launcher->verdict.run_state.cause.kind] +=
            launcher->finished;
    for (int i = 1; i < world.attempt_count; i++) {
        const struct attempt *last = world.attempts[i - 1];
        const struct attempt *next = world.attempts[i];

        source_address->restarted += next->restarts > last->restarts;
        source_address->grown += next->nodes > last->nodes;
        source_address->shrunk += next->nodes < last->nodes;
        source_address->replaced +=
            world.scenario->spares && next->restarts == last->restarts;
    }
    source_address->takeovers += world.takeovers;
    source_address->stand_ins += world.stand_ins;
    source_address->redirects += world.redirects;
    source_address->keeper_kills += world.keeper_kills;
    source_address->survivable_losses += world.loss_until_ms > 0;
}

static void check_coverage(const struct coverage *source_address)
{
    printf("%d restarts, %d growths, %d shrinkings, %d spares used, %d "
           "takeovers, %d stand-ins\n",
           source_address->restarted, source_address->grown,
           source_address->shrunk, source_address->replaced,
           source_address->takeovers, source_address->stand_ins);
    ck_assert(source_address->restarted && source_address->grown &&
              source_address->shrunk && source_address->replaced);
    ck_assert(source_address->takeovers && source_address->stand_ins &&
              source_address->redirects);
    ck_assert(source_address->keeper_kills &&
              source_address->survivable_losses);
    for (int kind = CAUSE_NONE; kind <= CAUSE_REFUSED; kind++)
        ck_assert_msg(source_address->endings[kind] > 0 || kind == CAUSE_OOM,
                      "no run ends in %s", cause_kind_name(kind));
}

START_TEST(no_schedule_breaks_a_rule)
{
    int first = variable("SIMULATION_SEED", 0);
    int count = variable("SIMULATION_SCHEDULES",
                         getenv("SIMULATION_SEED") ? 1 : USUAL_SCHEDULES);
    struct coverage source_address = {0};
    int broken = 0;

    for (int seed = first; seed < first + count && broken < MAX_REPORTED;
         seed++) {
        struct scenario scenario = scenario_draw(seed);
        const char *violation = world_play(&scenario);

        if (violation)
            fprintf(stderr, "SIMULATION_SEED=%d: %s\n", seed, violation);
        broken += violation != NULL;
        note_coverage(&source_address);
        world_clear();
    }
    if (count >= USUAL_SCHEDULES && broken < MAX_REPORTED)
        check_coverage(&source_address);
    ck_assert_int_eq(broken, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    /* Simulated time is bounded, and so is the work. */
    tcase_set_timeout(tests, 0);
    tcase_add_test(tests, no_schedule_breaks_a_rule);
}
