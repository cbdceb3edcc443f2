/* Plays seeded scenarios. See tests/README.md for the variables. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/unit.h"
#include "util/parse.h"
#include "world.h"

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

static void count_endings(int *endings, int *restarted)
{
    for (EACH_LAUNCHER(launcher)) {
        const struct order *verdict = &launcher->verdict.order;

        endings[verdict->cause.kind] += launcher->finished;
        *restarted += verdict->attempt > 0 && verdict->cause.kind == CAUSE_NONE;
    }
}

START_TEST(no_schedule_breaks_a_rule)
{
    int first = variable("SIMULATION_SEED", 0);
    int count = variable("SIMULATION_SCHEDULES",
                         getenv("SIMULATION_SEED") ? 1 : USUAL_SCHEDULES);
    int endings[CAUSE_KIND_COUNT] = {0}, restarted = 0, broken = 0;

    for (int seed = first; seed < first + count && broken < MAX_REPORTED;
         seed++) {
        struct scenario scenario = scenario_draw(seed);
        const char *violation = world_play(&scenario);

        if (violation)
            fprintf(stderr, "SIMULATION_SEED=%d: %s\n", seed, violation);
        broken += violation != NULL;
        count_endings(endings, &restarted);
        world_clear();
    }
    ck_assert_int_eq(broken, 0);
    if (count < USUAL_SCHEDULES)
        return;
    /* Rules hold trivially in runs that all end one way. */
    ck_assert_int_gt(restarted, 0);
    for (int kind = CAUSE_NONE; kind <= CAUSE_REFUSED; kind++)
        ck_assert_msg(endings[kind] > 0 || kind == CAUSE_OOM,
                      "no run ends in %s", cause_kind_name(kind));
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (getenv("SIMULATION_SCHEDULES"))
        tcase_set_timeout(tests, 0);
    tcase_add_test(tests, no_schedule_breaks_a_rule);
}
