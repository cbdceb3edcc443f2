/* A config file in the plan: what wins over it, and that none does harm. */
#include <stdlib.h>

#include "src/config/plan.h"
#include "src/config/spank_handoff.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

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

static int count_devices(enum device kind, char *const *env)
{
    return 2;
}

static int resolve_among(struct plan *plan, char *const *argv, char *const *env,
                         const char *config, struct error *error)
{
    static struct process_info process;

    process = (struct process_info){.argv = argv,
                                    .env = env,
                                    .hostname = "n0",
                                    .fresh_id = "0123abcd",
                                    .count_devices = count_devices};
    /* Replacing a file makes ext4 wait for the disk. */
    remove("job.yaml");
    scratch_write("job.yaml", config);
    return plan_resolve(plan, &process, error);
}

static int resolve(struct plan *plan, const char *config, struct error *error)
{
    static char *const argv[] = {"rankrun", "--config", "job.yaml", NULL};

    return resolve_among(plan, argv, NULL, config, error);
}

START_TEST(a_mutant_gives_a_plan_or_a_reason)
{
    static const char *const words[] = {"\n",
                                        "\n  ",
                                        ": ",
                                        "- ",
                                        "[",
                                        "]",
                                        "{}",
                                        "[]",
                                        "~",
                                        "\"",
                                        "\t",
                                        "\\0",
                                        "\\f",
                                        "&base ",
                                        "*base",
                                        "<<: *base\n",
                                        "? ",
                                        "!!binary ",
                                        "\n---\n",
                                        "|\n",
                                        "$",
                                        "${",
                                        "${SLURM_JOB_ID}"};
    int planned = 0;

    seeded_seed(_i);
    for (int round = 0; round < ROUNDS; round++) {
        char *config = seeded_mutate(samples[_i], words, COUNT_OF(words));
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

/* Weakest first. */
enum layer {
    LAYER_SITE,
    LAYER_MERGED,
    LAYER_FILE,
    LAYER_VARIABLE,
    LAYER_PLUGIN,
    LAYER_FLAG,
    LAYERS
};

static const struct {
    enum option_id id;
    int64_t fallback;
    struct spelling {
        const char *text;
        int64_t number;
    } values[4];
} layered[] = {
    {OPT_NPROC_PER_NODE, 1, {{"1", 1}, {"08", 8}, {"gpu", 2}, {"1024", 1024}}},
    {OPT_MAX_RESTARTS,
     0,
     {{"0", 0}, {"1", 1}, {"3", 3}, {"9999999999", INT32_MAX}}},
    {OPT_JOIN_TIMEOUT,
     600000,
     {{"90", 90000}, {"0.5", 500}, {"2m", 120000}, {"1H", 3600000}}},
    {OPT_HANG_WARN, 300000, {{"off", 0}, {"No", 0}, {"0", 0}, {"30s", 30000}}},
    {OPT_XGBOOST,
     XGBOOST_OFF,
     {{"false", XGBOOST_OFF},
      {"0", XGBOOST_OFF},
      {"yes", XGBOOST_SERVE},
      {"env", XGBOOST_ENV}}},
    {OPT_STRAGGLERS,
     STRAGGLERS_REPORT,
     {{"off", STRAGGLERS_OFF},
      {"False", STRAGGLERS_OFF},
      {"true", STRAGGLERS_REPORT},
      {"replace", STRAGGLERS_REPLACE}}},
};

/* The model: the strongest layer that speaks gives the value. */
static int64_t draw_layers(struct strv layers[LAYERS], size_t row)
{
    enum option_id id = layered[row].id;
    int64_t expected = layered[row].fallback;

    for (enum layer layer = 0; layer < LAYERS; layer++) {
        struct spelling value = SEEDED_PICK(layered[row].values);
        struct option_name key = option_key(id);
        const char *name = seeded_one_in(2) ? key.text : options[id].name;
        const char *quote = seeded_one_in(2) ? "'" : "";

        if (!seeded_one_in(4))
            continue;
        expected = value.number;
        if (layer == LAYER_MERGED || layer == LAYER_FILE)
            strv_pushf(&layers[layer], "%s: %s%s%s", name, quote, value.text,
                       quote);
        else if (layer == LAYER_VARIABLE)
            strv_pushf(&layers[layer], "%s=%s", option_pet_variable(id).text,
                       value.text);
        else
            strv_pushf(&layers[layer], "--%s=%s", name, value.text);
    }
    return expected;
}

static void set_flags(struct strv *env, const char *name,
                      const struct strv *flags)
{
    char *joined = strv_join(flags, " ");

    env_set(env, name, "%s", joined);
    free(joined);
}

static void check_layers(int seed)
{
    struct strv layers[LAYERS] = {{0}};
    struct strv *argv = &layers[LAYER_FLAG], *env = &layers[LAYER_VARIABLE];
    int64_t expected[COUNT_OF(layered)];
    struct error error;
    struct plan plan;

    seeded_seed(seed);
    strv_split(argv, "rankrun --config job.yaml", " ");
    strv_push(&layers[LAYER_FILE], "command: train.py");
    for (size_t row = 0; row < COUNT_OF(layered); row++)
        expected[row] = draw_layers(layers, row);
    set_flags(env, SITE_FLAGS_VARIABLE, &layers[LAYER_SITE]);
    set_flags(env, USER_FLAGS_VARIABLE, &layers[LAYER_PLUGIN]);

    char *own = strv_join(&layers[LAYER_FILE], ", ");
    char *merged = strv_join(&layers[LAYER_MERGED], ", ");
    char *config = xasprintf("launch: {%s, <<: {%s}}", own, merged);
    ck_assert_msg(
        resolve_among(&plan, argv->items, env->items, config, &error) == 0,
        "seed %d: %s", seed, error.text);
    for (size_t row = 0; row < COUNT_OF(layered); row++)
        ck_assert_msg(plan_number(&plan, layered[row].id) == expected[row],
                      "seed %d: %s is wrong", seed,
                      options[layered[row].id].name);
    ck_assert(plan_on(&plan, OPT_XGBOOST) !=
              streq(plan_text(&plan, OPT_XGBOOST), "off"));
    plan_clear(&plan);
    free(config);
    free(merged);
    free(own);
    for (enum layer layer = 0; layer < LAYERS; layer++)
        strv_clear(&layers[layer]);
}

START_TEST(the_strongest_source_gives_each_value)
{
    for (int seed = 0; seed < ROUNDS; seed++)
        check_layers(seed);
}
END_TEST

static char *const variables[] = {
    "HOME=/h", "OUT=/o", "TILDE=~/t", "EMPTY=", "ODD=a ${OUT} $$ $OUT", NULL};

/* Returns why the launcher of the workers would stop, or "". */
static const char *read_launch(struct plan *plan, const char *flags,
                               const char *lines)
{
    static struct error error;
    static struct strv argv;
    char *config = xasprintf("launch:\n  %s\n", lines);

    strv_clear(&argv);
    strv_split(&argv, "rankrun --config job.yaml", " ");
    strv_split(&argv, flags, " ");
    if (resolve_among(plan, argv.items, variables, config, &error) == 0)
        error = plan->config.unset_error;
    free(config);
    return error.text;
}

static const char *const expanded[][2] = {
    {"${OUT}/logs", "/o/logs"},
    {"${OUT}${OUT}x${EMPTY}", "/o/ox"},
    {"${EMPTY}${OUT}", "/o"},
    {"${ODD}", "a ${OUT} $$ $OUT"},
    {"$${OUT} $$$$ $$OUT $$${OUT}", "${OUT} $$ $OUT $/o"},
    {"^a$|$1 5$", "^a$|$1 5$"},
};

START_TEST(variables_are_replaced_once_in_paths_and_env)
{
    static const enum option_id ids[] = {OPT_LOG_DIR,    OPT_REPORT,
                                         OPT_SHARDS,     OPT_SHARD_DIR,
                                         OPT_TOKEN_FILE, OPT_RDZV_ID};

    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        char *lines =
            xasprintf("%s: %s\n  env: {A: '%s'}", option_key(ids[i]).text,
                      expanded[_i][0], expanded[_i][0]);
        struct plan plan;

        ck_assert_str_eq(read_launch(&plan, "--master-port 1 t.py", lines), "");
        ck_assert_str_eq(plan_text(&plan, ids[i]), expanded[_i][1]);
        ck_assert_str_eq(env_get(plan.config.env.items, "A"), expanded[_i][1]);
        plan_clear(&plan);
        free(lines);
    }
}
END_TEST

START_TEST(a_tilde_from_a_variable_is_the_home_folder)
{
    struct plan plan;

    ck_assert_str_eq(read_launch(&plan, "t.py", "log_dir: ${TILDE}/l"), "");
    ck_assert_str_eq(plan_text(&plan, OPT_LOG_DIR), "/h/t/l");
    plan_clear(&plan);
}
END_TEST

static const struct {
    const char *lines, *complaint, *overriding_flags;
} refused[] = {
    {"log_dir: ${NONE}/x", "job.yaml:2: in log_dir, NONE is not",
     "--log-dir x t.py"},
    {"log_dir: ${EMPTY}/x", "job.yaml:2: in log_dir, EMPTY is empty",
     "--log-dir x t.py"},
    {"report: ${EMPTY}", "job.yaml:2: in report, EMPTY is empty",
     "--report x t.py"},
    {"log_dir: ${paths.out}/x", "understand ${paths.out},", "--log-dir x t.py"},
    {"log_dir: ${oc.env:OUT}", "understand ${oc.env:OUT},", "--log-dir x t.py"},
    {"log_dir: ${OUT:-y}", "understand ${OUT:-y},", "--log-dir x t.py"},
    {"log_dir: a${OUT", "understand ${OUT,", "--log-dir x t.py"},
    {"log_dir: $(pwd)/x", "understand $(pwd),", "--log-dir x t.py"},
    {"log_dir: $OUT/x", "write ${OUT} for the variable, or $$OUT",
     "--log-dir x t.py"},
    {"nnodes: ${n}", "job.yaml:2: bad value '${n}' for nnodes",
     "--nnodes 1 t.py"},
    {"role: ${OUT}", "give --role", "--role x t.py"},
    {"rdzv_endpoint: ${HEAD}:1", "give --rdzv-endpoint", "--standalone t.py"},
    {"command:\n  - t.py\n  - ${SLURM_JOB_ID}",
     "job.yaml:4: in command, SLURM_JOB_ID is not", "t.py"},
    {"command: bash run.sh -c $SLURM_JOB_ID", "SLURM_JOB_ID is not", "t.py"},
    {"env:\n    A: a\n    B: ${A}", "job.yaml:4: in B, A is not", NULL},
    {"env:\n    PATH: /x:$PATH", "job.yaml:3: in PATH, write ${PATH}", NULL},
};

START_TEST(a_bad_reference_stops_the_run_unless_it_is_overridden)
{
    bool has_command = str_skip_prefix(refused[_i].lines, "command");
    struct plan plan;

    assert_contains(
        read_launch(&plan, has_command ? "" : "t.py", refused[_i].lines),
        refused[_i].complaint);
    plan_clear(&plan);
    if (!refused[_i].overriding_flags)
        return;
    ck_assert_str_eq(
        read_launch(&plan, refused[_i].overriding_flags, refused[_i].lines),
        "");
    plan_clear(&plan);
}
END_TEST

START_TEST(a_name_that_env_also_sets_gets_a_warning)
{
    struct plan plan;

    ck_assert_str_eq(read_launch(&plan, "t.py",
                                 "env:\n    OUT: /new\n    A: ${OUT}\n"
                                 "    <<: {A: '${a.b}', HOME: '${HOME}/x'}"),
                     "");
    ck_assert_int_eq(plan.warnings.count, 1);
    assert_contains(plan.warnings.items[0], "job.yaml:4: in A, ${OUT}");
    plan_clear(&plan);
}
END_TEST

static const char *const foreign_models[] = {
    "[{gpu: 0}]",     "[{num_gpus: '${n}'}]", "{gpu: [0, 1]}",
    "{num_gpus: -1}", "{gpu: a, gpu: b}",     "{<<: 1}",
    "{}\nmodels: {}"};

START_TEST(a_trainers_models_matter_only_if_they_give_the_size)
{
    static const struct {
        char *flag, *variable, *launch;
        int workers;
    } sizes[] = {
        {"--nproc-per-node=3", NULL, "", 3},
        {"--quiet", "NPROC=3", "", 3},
        {"--quiet", NULL, "launch: {nproc_per_node: 3}", 3},
        {"--standalone", "SLURM_JOB_ID=1", "", 1},
        {"--quiet", NULL, "", 0},
    };

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *argv[] = {"rankrun", "--config=job.yaml", sizes[i].flag, "t.py",
                        NULL};
        char *env[] = {"SLURM_JOB_NUM_NODES=1", sizes[i].variable, NULL};
        char *config =
            xasprintf("models: %s\n%s", foreign_models[_i], sizes[i].launch);
        struct error error = {""};
        struct plan plan;
        int result = resolve_among(&plan, argv, env, config, &error);

        ck_assert_msg(result == (sizes[i].workers ? 0 : -1), "%zu: %s", i,
                      error.text);
        ck_assert_int_eq(plan.workers, sizes[i].workers);
        ck_assert_int_eq(plan.warnings.count, 0);
        plan_clear(&plan);
        free(config);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    scratch_use(tests);
    tcase_add_loop_test(tests, a_mutant_gives_a_plan_or_a_reason, 0,
                        COUNT_OF(samples));
    tcase_add_test(tests, the_strongest_source_gives_each_value);
    tcase_add_test(tests, any_white_space_splits_a_command);
    tcase_add_loop_test(tests, variables_are_replaced_once_in_paths_and_env, 0,
                        COUNT_OF(expanded));
    tcase_add_test(tests, a_tilde_from_a_variable_is_the_home_folder);
    tcase_add_loop_test(tests,
                        a_bad_reference_stops_the_run_unless_it_is_overridden,
                        0, COUNT_OF(refused));
    tcase_add_test(tests, a_name_that_env_also_sets_gets_a_warning);
    tcase_add_loop_test(tests,
                        a_trainers_models_matter_only_if_they_give_the_size, 0,
                        COUNT_OF(foreign_models));
}
