/* Any mix of flags and variables gives an error or a plan that can work. */
#include <stdlib.h>

#include "src/config/plan.h"
#include "src/net/endpoint.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define ROUNDS 3000
#define MAX_STEP_NODES 3
#define MAX_NODE_TASKS 3

/* One command line, as every task of a step gets it. */
struct trial {
    struct strv argv, env;
    int nodes, tasks_per_node;
    bool in_step;
    char *label;
};

struct trial_task {
    struct strv env;
    struct process_info process;
    struct plan plan;
    bool resolved;
};

static const struct {
    enum option_id id;
    const char *values; /* NULL for a switch */
} choices[] = {
    {OPT_NNODES, "1 2 3 4 6 1:2 1:4 2:6"},
    {OPT_NPROC_PER_NODE, "1 2 5 1024 gpu cpu auto xpu"},
    {OPT_SPARES, "0 1 2"},
    {OPT_NODE_RANK, "0 1 2"},
    {OPT_STANDALONE, NULL},
    {OPT_RDZV_BACKEND, "static c10d"},
    {OPT_RDZV_ENDPOINT, "n0 n0:7 localhost:0 localhost:7 :7 [::1]:7"},
    {OPT_RDZV_ID, "job none"},
    {OPT_RDZV_CONF,
     "is_host=1 is_host=0 join_timeout=5 keep_alive_interval=0 "
     "keep_alive_interval=31536000,keep_alive_max_attempt=2147483647"},
    {OPT_MASTER_ADDR, "n0 localhost [::1]"},
    {OPT_MASTER_PORT, "0 7"},
    {OPT_NODE_TIMEOUT, "1ms 30s 2h"},
    {OPT_JOIN_TIMEOUT, "0.5 10m"},
    {OPT_MAX_RESTARTS, "0 2147483647"},
};

static int count_devices(enum device kind, char *const *env)
{
    return kind == DEVICE_XPU ? 0 : 4;
}

static char *draw_value(const char *values)
{
    static const char *const words[] = {"-",   ":",  "0", "99999999999",
                                        "nan", "e9", ","};
    struct strv list = {0};

    strv_split(&list, values, " ");

    const char *value = list.items[seeded_between(0, (int)list.count - 1)];
    char *drawn = seeded_one_in(12)
                      ? seeded_mutate(value, words, COUNT_OF(words))
                      : xstrdup(value);
    strv_clear(&list);
    return drawn;
}

static void draw_variable(struct trial *trial, const char *name,
                          const char *values)
{
    char *value = draw_value(values);

    env_set(&trial->env, name, "%s", value);
    free(value);
}

static void draw_options(struct trial *trial)
{
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        enum option_id id = choices[i].id;
        const char *values = choices[i].values;

        if (seeded_one_in(12))
            draw_variable(trial, option_pet_variable(id).text,
                          values ? values : "0 1");
        if (!seeded_one_in(values ? 4 : 12))
            continue;
        strv_pushf(&trial->argv, "--%s", options[id].name);
        if (values)
            strv_take(&trial->argv, draw_value(values));
    }
    if (seeded_one_in(8))
        draw_variable(trial, "NPROC", "1 3 gpu");
}

static void draw_slurm(struct trial *trial)
{
    struct strv *env = &trial->env;
    int nodes = seeded_between(1, MAX_STEP_NODES);

    env_set(env, "SLURM_JOB_ID", "4711");
    env_set(env, "SLURM_JOB_NUM_NODES", "%d", nodes);
    env_set(env, "SLURM_JOB_NODELIST", "n[0-%d]", nodes - 1);
    if (seeded_one_in(2))
        draw_variable(trial, "SLURM_GPUS_ON_NODE", "1 2 8 a100:4 2000");
    if (seeded_one_in(3))
        env_set(env, "CUDA_VISIBLE_DEVICES", "0");
    if (seeded_one_in(6))
        draw_variable(trial, STEP_PORTS_VARIABLE, "7007 7007-7009 1024-65535");
    trial->in_step = !seeded_one_in(4);
    if (!trial->in_step)
        return;
    trial->nodes = nodes;
    trial->tasks_per_node = seeded_between(1, MAX_NODE_TASKS);
    env_set(env, "SLURM_STEP_ID", "0");
    env_set(env, "SLURM_STEP_NUM_NODES", "%d", nodes);
    env_set(env, "SLURM_STEP_NODELIST", "n[0-%d]", nodes - 1);
    env_set(env, "SLURM_STEP_NUM_TASKS", "%d", nodes * trial->tasks_per_node);
    env_set(env, "SLURM_STEP_TASKS_PER_NODE", "%d(x%d)", trial->tasks_per_node,
            nodes);
}

static void draw_trial(struct trial *trial)
{
    *trial = (struct trial){.nodes = 1, .tasks_per_node = 1};
    strv_push(&trial->argv, seeded_one_in(10) ? "torchrun" : "rankrun");
    strv_push(&trial->env, "HOME=/");
    draw_options(trial);
    strv_push(&trial->argv, "train.py");
    if (!seeded_one_in(4))
        draw_slurm(trial);

    char *env = strv_join(&trial->env, " "),
         *argv = strv_join(&trial->argv, " ");
    trial->label = xasprintf("%s %s", env, argv);
    free(env);
    free(argv);
}

static void resolve(struct trial_task *task, const struct trial *trial,
                    int index)
{
    int node = index / trial->tasks_per_node;
    struct error error = {""};

    *task = (struct trial_task){0};
    strv_extend(&task->env, trial->env.items);
    env_set(&task->env, "SLURMD_NODENAME", "n%d", node);
    env_set(&task->env, "SLURM_NODEID", "%d", node);
    env_set(&task->env, "SLURM_LOCALID", "%d", index % trial->tasks_per_node);
    env_set(&task->env, "SLURM_PROCID", "%d", index);
    task->process = (struct process_info){
        .argv = trial->argv.items,
        .env = task->env.items,
        .hostname = env_get(task->env.items, "SLURMD_NODENAME"),
        .fresh_id = "0123abcd",
        .count_devices = count_devices};
    task->resolved = plan_resolve(&task->plan, &task->process, &error) == 0;
    ck_assert_msg(task->resolved || *error.text, "no reason: %s", trial->label);
}

#define EXPECT(condition) \
    ((condition) ? (void)0 : ck_abort_msg("%s: %s", #condition, trial->label))

static void check_launcher(const struct trial *trial, const struct plan *plan)
{
    int64_t node_workers = plan_number(plan, OPT_NPROC_PER_NODE);

    EXPECT(plan->min_nodes >= 1 && plan->min_nodes <= plan->max_nodes);
    EXPECT(plan->max_nodes <= MAX_NODES);
    EXPECT(plan->spares >= 0);
    EXPECT(plan->all_nodes == plan->max_nodes + plan->spares);
    EXPECT(plan->node_rank >= -1 && plan->node_rank < plan->all_nodes);
    EXPECT(plan->task >= 0 && plan->task < plan->tasks);
    EXPECT(node_workers >= 1 && node_workers <= MAX_WORKERS_PER_NODE);
    EXPECT(plan->workers >= 0 &&
           plan->first_worker + plan->workers <= node_workers);
    EXPECT(plan->rdzv_mode != RDZV_MODE_ALONE ||
           (plan->all_nodes == 1 && plan->tasks == 1));
    EXPECT(plan->hosts.count > 0 && *plan->run_key);
    EXPECT(plan->port_count >= 1 && plan->port_count <= STEP_PORTS_MAX);
    for (int i = 0; i < plan->port_count; i++)
        EXPECT(plan->ports[i] <= MAX_PORT &&
               (plan->ports[i] > 0) == (plan->rdzv_mode != RDZV_MODE_ALONE));
    EXPECT(plan_number(plan, OPT_NODE_TIMEOUT) > 0);
    EXPECT(plan_number(plan, OPT_JOIN_TIMEOUT) >= 0);
}

static void check_same_run(const struct trial *trial, const struct plan *a,
                           const struct plan *b)
{
    EXPECT(a->min_nodes == b->min_nodes && a->max_nodes == b->max_nodes);
    EXPECT(a->spares == b->spares);
    EXPECT(a->rdzv_mode == b->rdzv_mode && streq(a->run_key, b->run_key));
    EXPECT(memcmp(a->ports, b->ports, sizeof(a->ports)) == 0);
}

static void check_shared_node(const struct trial *trial,
                              const struct trial_task *tasks)
{
    const struct plan *first = &tasks[0].plan;
    int next_worker = 0;

    EXPECT(first->tasks == trial->tasks_per_node);
    for (int i = 0; i < first->tasks; i++) {
        const struct plan *plan = &tasks[i].plan;

        check_same_run(trial, first, plan);
        EXPECT(plan->task == i && plan->node_rank == first->node_rank);
        EXPECT(plan->first_worker == next_worker);
        EXPECT(abs(plan->workers - first->workers) <= 1);
        next_worker += plan->workers;
    }
    EXPECT(next_worker == plan_number(first, OPT_NPROC_PER_NODE));
}

static void check_step(const struct trial *trial,
                       const struct trial_task *tasks, int count)
{
    int hosts = 0;

    for (int i = 0; i < count; i++) {
        const struct plan *plan = &tasks[i].plan;

        check_same_run(trial, &tasks[0].plan, plan);
        hosts += plan->hosting == HOST_ALWAYS;
        EXPECT(plan->all_nodes * plan->tasks == count);
        EXPECT(plan_given(plan, OPT_NODE_RANK) ||
               plan->node_rank == i / plan->tasks);
    }
    EXPECT(hosts == 1);
}

/* Returns whether every task has a plan to launch by. */
static bool check_trial(const struct trial *trial)
{
    struct trial_task tasks[MAX_STEP_NODES * MAX_NODE_TASKS] = {0};
    int count = trial->nodes * trial->tasks_per_node, launching = 0;
    const struct plan *first = &tasks[0].plan;

    for (int i = 0; i < count; i++) {
        resolve(&tasks[i], trial, i);
        if (tasks[i].resolved && tasks[i].plan.action == ACTION_LAUNCH) {
            launching++;
            check_launcher(trial, &tasks[i].plan);
        }
        EXPECT(!trial->in_step || tasks[i].plan.action != ACTION_SRUN);
    }
    /* Without a warning, the rest would wait until the join timeout. */
    EXPECT(launching == 0 || launching == count || first->warnings.count > 0);
    for (int i = 0; i < count; i += trial->tasks_per_node)
        if (tasks[i].resolved && tasks[i].plan.tasks > 1)
            check_shared_node(trial, &tasks[i]);
    if (launching && first->rdzv_mode == RDZV_MODE_SLURM && first->spans_step)
        check_step(trial, tasks, count);
    for (int i = 0; i < count; i++) {
        plan_clear(&tasks[i].plan);
        strv_clear(&tasks[i].env);
    }
    return launching > 0;
}

START_TEST(any_input_gives_an_error_or_a_consistent_plan)
{
    int launched = 0;

    for (int seed = 0; seed < ROUNDS; seed++) {
        struct trial trial;

        seeded_seed(seed);
        draw_trial(&trial);
        launched += check_trial(&trial);
        strv_clear(&trial.argv);
        strv_clear(&trial.env);
        free(trial.label);
    }
    ck_assert(launched > ROUNDS / 4 && launched < ROUNDS);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, any_input_gives_an_error_or_a_consistent_plan);
}
