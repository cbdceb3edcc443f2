/*
 * Divides a host's GPUs among the Slurm tasks on it, so that no two workers get
 * the same one. With --gpu-bind=closest, tasks 0 and 2 may both see GPUs 0-1,
 * and tasks 1 and 3 GPUs 2-3. Then tasks 0 and 1 get the first that they see,
 * and tasks 2 and 3 the second.
 */
#include <stdlib.h>

#include "src/coordinator/roster.h"
#include "src/util/limits.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct gpu_task {
    struct join *join;
    struct str_list visible;
    int *gpus; /* each visible one's index in the host's list */
    int share; /* how many it is to get */
};

struct gpu_host {
    struct gpu_task *tasks;
    int task_count;
    struct strv names; /* of all its tasks' GPUs */
    int *users;        /* of each */
};

/*
 * Tasks that see few GPUs choose first, since they have no others to turn to.
 */
static int compare_tasks(const void *left, const void *right)
{
    const struct gpu_task *a = left, *b = right;
    int order = strcmp(a->join->node, b->join->node);

    if (order == 0)
        order = (int)a->visible.count - (int)b->visible.count;
    if (order == 0)
        order = strcmp(a->join->node_key, b->join->node_key);
    return order ? order : a->join->task - b->join->task;
}

static void list_gpus(struct gpu_host *host)
{
    for (int i = 0; i < host->task_count; i++) {
        struct gpu_task *task = &host->tasks[i];

        task->gpus = xcalloc(task->visible.count, sizeof(int));
        for (size_t j = 0; j < task->visible.count; j++) {
            size_t index = 0;

            while (index < host->names.count &&
                   !streq(host->names.items[index], task->visible.items[j]))
                index++;
            if (index == host->names.count)
                strv_push(&host->names, task->visible.items[j]);
            task->gpus[j] = (int)index;
        }
    }
    host->users = xcalloc(host->names.count, sizeof(int));
}

/* Returns an index in the task's own list. */
static int least_used(const struct gpu_host *host, const struct gpu_task *task)
{
    int best = 0;

    for (int i = 1; i < (int)task->visible.count; i++)
        if (host->users[task->gpus[i]] < host->users[task->gpus[best]])
            best = i;
    return best;
}

static int take_gpu(struct gpu_host *host, const struct gpu_task *task)
{
    int index = least_used(host, task);

    host->users[task->gpus[index]]++;
    return index;
}

/* Forgets all but the GPUs that earlier answers have given away. */
static void count_earlier_answers(struct gpu_host *host)
{
    memset(host->users, 0, host->names.count * sizeof(int));
    for (int i = 0; i < host->task_count; i++) {
        const struct gpu_task *task = &host->tasks[i];
        struct int_list given = task->join->gpus.share.indexes;

        for (size_t j = 0; j < given.count; j++)
            if (given.items[j] < (int)task->visible.count)
                host->users[task->gpus[given.items[j]]]++;
    }
}

/*
 * A task that is a node by itself keeps its part, however many workers it has.
 */
static bool wants_another(const struct gpu_host *host,
                          const struct gpu_task *task)
{
    const struct join *join = task->join;

    if (join->gpus.share.decided)
        return false;
    if (join->tasks > 1 && !join->gpus.decide_workers)
        return task->share < join->workers;
    return host->users[task->gpus[least_used(host, task)]] == 0 ||
           (join->tasks == 1 && task->share == 0);
}

/* Deals the GPUs out one at a time, only to learn how many each task gets. */
static void choose_shares(struct gpu_host *host)
{
    count_earlier_answers(host);
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (int i = 0; i < host->task_count; i++) {
            if (!wants_another(host, &host->tasks[i]))
                continue;
            take_gpu(host, &host->tasks[i]);
            host->tasks[i].share++;
            dealt = true;
        }
    }
}

/* Each task takes its whole share in turn, so that its GPUs are neighbours. */
static void answer_tasks(struct gpu_host *host)
{
    count_earlier_answers(host);
    for (int i = 0; i < host->task_count; i++) {
        const struct gpu_task *task = &host->tasks[i];
        struct gpu_request *request = &task->join->gpus;

        if (request->share.decided)
            continue;

        /* The join owns the list, as it owns one that came in its message. */
        int *indexes = xreallocarray((int *)request->share.indexes.items,
                                     task->share + 1, sizeof(int));
        for (int j = 0; j < task->share; j++)
            indexes[j] = take_gpu(host, task);
        request->share = (struct gpu_share){true, {indexes, task->share}};
        if (request->decide_workers)
            task->join->workers = task->share;
    }
}

/*
 * If Slurm has given each task other GPUs under the same names, the names tell
 * nothing. The requests then get no answer, and each launcher uses what it
 * sees.
 */
static bool are_all_renumbered(const struct gpu_host *host)
{
    for (int i = 0; i < host->task_count; i++) {
        const struct gpu_request *request = &host->tasks[i].join->gpus;

        if (!request->maybe_renumbered ||
            !str_list_equal(request->visible,
                            host->tasks[0].join->gpus.visible))
            return false;
    }
    return true;
}

static void divide_host(struct gpu_host host)
{
    if (are_all_renumbered(&host))
        return;
    list_gpus(&host);
    choose_shares(&host);
    answer_tasks(&host);
    strv_clear(&host.names);
    free(host.users);
}

void roster_divide_gpus(struct roster *roster)
{
    struct gpu_task *tasks = xcalloc(roster_count(roster), sizeof(*tasks));
    int count = 0;

    for (EACH_MEMBER(member, roster)) {
        struct gpu_task *task = &tasks[count];

        task->join = &member->joined.join;
        task->visible = task->join->gpus.visible;
        count += task->visible.count > 0 &&
                 task->visible.count <= MAX_WORKERS_PER_NODE;
    }
    qsort(tasks, count, sizeof(*tasks), compare_tasks);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               streq(tasks[end].join->node, tasks[first].join->node))
            end++;
        divide_host(
            (struct gpu_host){&tasks[first], .task_count = end - first});
    }
    for (int i = 0; i < count; i++)
        free(tasks[i].gpus);
    free(tasks);
}
