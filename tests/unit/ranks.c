/*
 * Whatever the order in which members join, their ranks are those of a model
 * that counts off the workers one by one.
 */
#include <stdio.h>

#include "src/coordinator/coordinator.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define SEEDS 2000
#define MOST_NODES 12
#define MOST_TASKS 3
#define ROLES 3

struct launcher_spec {
    char id[24], key[16];
    int node, role;
    struct join join;
    struct placement expected, got;
};

/* In the order of their nodes and tasks. */
static struct launcher_spec launchers[MOST_NODES * MOST_TASKS];
static int count;

static void draw_launchers(void)
{
    static const char *const roles[ROLES] = {"trainer", "reader", ""};
    int nodes = seeded_between(1, MOST_NODES),
        most_role = seeded_between(0, ROLES - 1);
    bool numbered = seeded_one_in(2);

    count = 0;
    for (int node = 0; node < nodes; node++) {
        int tasks = seeded_between(1, MOST_TASKS);

        for (int task = 0; task < tasks; task++) {
            struct launcher_spec *own = &launchers[count];

            *own = (struct launcher_spec){.node = node,
                                          .role = seeded_between(0, most_role)};
            snprintf(own->id, sizeof(own->id), "%d-%d", seeded_between(0, 99),
                     count++);
            snprintf(own->key, sizeof(own->key), "%08d", node);
            own->join = (struct join){.id = own->id,
                                      .node = own->key,
                                      .node_key = own->key,
                                      .role = roles[own->role],
                                      .script = "train.py",
                                      .node_rank = numbered ? node : -1,
                                      .task = task,
                                      .tasks = tasks,
                                      .workers = seeded_between(task == 0, 8),
                                      .min_nodes = nodes,
                                      .max_nodes = nodes,
                                      .join_timeout_ms = 1000,
                                      .node_timeout_ms = 1000,
                                      .short_timeout_ms = 1000};
        }
    }
}

static void count_off(void)
{
    int world = 0, on_node[MOST_NODES] = {0}, in_role[ROLES] = {0};

    for (struct launcher_spec *own = launchers; own < launchers + count;
         own++) {
        own->expected =
            (struct placement){.index = (int)(own - launchers),
                               .first_rank = world,
                               .first_local_rank = on_node[own->node],
                               .first_role_rank = in_role[own->role],
                               .group_rank = own->node};
        for (int worker = 0; worker < own->join.workers; worker++) {
            world++;
            on_node[own->node]++;
            in_role[own->role]++;
        }
    }
    for (struct launcher_spec *own = launchers; own < launchers + count;
         own++) {
        own->expected.members = count;
        own->expected.world_size = world;
        own->expected.local_world_size = on_node[own->node];
        own->expected.role_world_size = in_role[own->role];
        own->expected.group_world_size = own->join.max_nodes;
    }
}

static void send_cb(void *link, const struct message *message, void *arg)
{
    if (message->type == MESSAGE_RUN_STATE)
        ((struct launcher_spec *)link)->got = message->run_state.placement;
}

static void join_in_any_order(void)
{
    struct coordinator *run =
        coordinator_create((struct coordinator_effects){.send = send_cb});
    int waiting[COUNT_OF(launchers)];

    for (int i = 0; i < count; i++)
        waiting[i] = i;
    for (int left = count; left > 0; left--) {
        int place = seeded_between(0, left - 1);
        struct launcher_spec *next = &launchers[waiting[place]];

        waiting[place] = waiting[left - 1];
        ck_assert(coordinator_phase(run) == PHASE_JOINING &&
                  coordinator_join(run, next, &next->join, 0));
    }
    coordinator_destroy(run);
}

#define EXPECT(field)                                                      \
    (own->got.field == own->expected.field                                 \
         ? (void)0                                                         \
         : ck_abort_msg("seed %d: %s has " #field " %d, and not %d", seed, \
                        own->id, own->got.field, own->expected.field))

START_TEST(ranks_are_those_of_the_model)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        seeded_seed(seed);
        draw_launchers();
        count_off();
        join_in_any_order();
        for (struct launcher_spec *own = launchers; own < launchers + count;
             own++) {
            EXPECT(index);
            EXPECT(members);
            EXPECT(first_rank);
            EXPECT(world_size);
            EXPECT(first_local_rank);
            EXPECT(local_world_size);
            EXPECT(group_rank);
            EXPECT(group_world_size);
            EXPECT(first_role_rank);
            EXPECT(role_world_size);
        }
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, ranks_are_those_of_the_model);
}
