/* No config file, however mangled, crashes or hangs the planner. */
#include <stdlib.h>

#include "config/plan.h"
#include "dice.h"
#include "scratch.h"
#include "unit.h"

#define ROUNDS 1000

static const char *const samples[] = {
    "models:\n"
    "  - kind: linear\n"
    "    gpu: multi\n"
    "    num_gpus: 4\n"
    "launch:\n"
    "  command: [train.py, --config, job.yaml]\n"
    "  env: {NCCL_DEBUG: INFO, EMPTY: ~}\n",

    "base: &base\n"
    "  nnodes: '1:2'\n"
    "  rdzv_conf: {join_timeout: 5, is_host: true}\n"
    "launch:\n"
    "  <<: [*base, {rdzv-backend: c10d}]\n"
    "  tee: ['0:1', '1:3']\n"
    "  signals_to_handle: [SIGTERM, SIGUSR1]\n"
    "  duplicate_stdout_filters: ['a,b', c]\n"
    "  command: >\n"
    "    train.py --name 'a b'\n",

    "---\n"
    "{launch: {command: \"train.py \\\"a b\\\" --rate 0.1 --steps 30\"},\n"
    " models: {gpu: single}}\n",
};

static int count_devices(enum device kind)
{
    return 2;
}

static int resolve(struct plan *plan, const char *config, struct error *error)
{
    static char *const argv[] = {"rankrun", "--config", "job.yaml", NULL};
    static char *const env[] = {NULL};
    static const struct surroundings around = {
        argv, env, "n0", "0123abcd", false, count_devices};

    /* Replacing a file makes ext4 wait for the disk. */
    remove("job.yaml");
    scratch_write("job.yaml", config);
    return plan_resolve(plan, &around, error);
}

START_TEST(a_mutant_gives_a_plan_or_a_reason)
{
    static const char *const words[] = {
        "\n",    "\n  ",        ": ", "- ",        "[",       "]",   "{}",
        "[]",    "~",           "\"", "\t",        "\\0",     "\\f", "&base ",
        "*base", "<<: *base\n", "? ", "!!binary ", "\n---\n", "|\n"};
    int planned = 0;

    dice_seed(_i);
    for (int round = 0; round < ROUNDS; round++) {
        char *config = dice_mutate(samples[_i], words, COUNT_OF(words));
        struct error error = {""};
        struct plan plan;

        if (resolve(&plan, config, &error) < 0) {
            ck_assert_msg(*error.text, "no reason for %s", config);
        } else {
            planned++;
            ck_assert_msg(plan.command.count > 0 && plan.workers > 0, "%s",
                          config);
        }
        plan_clear(&plan);
        free(config);
    }
    ck_assert(planned > 0 && planned < ROUNDS);
}
END_TEST

START_TEST(any_white_space_splits_a_command)
{
    struct error error;
    struct plan plan;

    ck_assert_int_eq(
        resolve(&plan, "launch: {command: \"a\\fb\\v c\"}", &error), 0);
    ck_assert_int_eq(plan.command.count, 3);
    plan_clear(&plan);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    scratch_use(tests);
    tcase_add_loop_test(tests, a_mutant_gives_a_plan_or_a_reason, 0,
                        COUNT_OF(samples));
    tcase_add_test(tests, any_white_space_splits_a_command);
}
