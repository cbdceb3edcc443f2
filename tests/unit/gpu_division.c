/*
 * However a host's GPUs are bound to its tasks, each GPU that some task sees
 * gets exactly one worker.
 */
#include <stdio.h>
#include <stdlib.h>

#include "src/coordinator/roster.h"
#include "src/util/parse.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define SEEDS 2000
#define GPUS 8
#define MOST_TASKS 10

static struct roster roster;
static int first_seen[MOST_TASKS];
static bool is_seen[GPUS];

/* A task sees one GPU, or those of its NUMA node, its socket or its host. */
static void add_task(int task, int tasks)
{
    int count = 1 << seeded_between(0, 3);
    struct strv names = {0};
    struct error error;
    char id[16];

    first_seen[task] = seeded_between(0, GPUS / count - 1) * count;
    for (int gpu = first_seen[task]; gpu < first_seen[task] + count; gpu++) {
        strv_pushf(&names, "nvidia%d", gpu);
        is_seen[gpu] = true;
    }
    snprintf(id, sizeof(id), "%d", task);

    struct join join = {.id = id,
                        .node = "node",
                        .node_key = "0",
                        .task = task,
                        .tasks = tasks,
                        .min_nodes = 1,
                        .max_nodes = 1,
                        .gpus = {str_list_of(&names), .decide_workers = true}};
    ck_assert(roster_add(&roster, &join, &error));
    strv_clear(&names);
}

static void count_workers(const struct join *join, int workers_on[GPUS])
{
    struct int_list given = join->gpus.share.indexes;

    ck_assert_int_eq(join->workers, given.count);
    for (size_t i = 0; i < given.count; i++) {
        ck_assert_int_lt(given.items[i], GPUS - first_seen[join->task]);
        workers_on[first_seen[join->task] + given.items[i]]++;
    }
}

START_TEST(each_visible_gpu_gets_one_worker)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        int workers_on[GPUS] = {0};

        seeded_seed(seed);
        roster = (struct roster){0};
        memset(is_seen, 0, sizeof(is_seen));

        int tasks = seeded_between(2, MOST_TASKS);
        for (int task = 0; task < tasks; task++)
            add_task(task, tasks);
        roster_divide_gpus(&roster);
        /* A later attempt must not hand the same GPUs out again. */
        roster_divide_gpus(&roster);
        for (EACH_MEMBER(member, &roster))
            count_workers(&member->joined.join, workers_on);
        for (int gpu = 0; gpu < GPUS; gpu++)
            ck_assert_msg(workers_on[gpu] == is_seen[gpu],
                          "seed %d: GPU %d has %d workers", seed, gpu,
                          workers_on[gpu]);
        roster_clear(&roster);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, each_visible_gpu_gets_one_worker);
}
