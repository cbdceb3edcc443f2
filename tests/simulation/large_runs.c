/*
 * The coordinator alone, with thousands of members. What must not grow with the
 * square of the run is counted here, not timed.
 */
#include <stdlib.h>

#include "src/coordinator/coordinator.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"
#include "tests/support/unit.h"

#define SIZE 4096
#define TIMEOUT_MS 300000

struct test_link {
    struct member_record *member;
    struct run_state state; /* the last that it got; its strings are stale */
    int notices;
};

static struct test_link links[SIZE];
static struct coordinator *coord;
static int64_t now_ms;
static int ticks, sent[MESSAGE_TYPE_COUNT], allowed;

static void send_effect(void *arg, const struct message *message, void *unused)
{
    struct test_link *link = arg;

    sent[message->type]++;
    link->notices += message->type == MESSAGE_NOTICE;
    if (message->type == MESSAGE_RUN_STATE)
        link->state = message->run_state;
    if (message->type == MESSAGE_STORE_ACL)
        allowed += (int)message->store_acl.addresses.count;
}

static void drop_effect(void *link, void *arg)
{
    ck_abort_msg("the coordinator has dropped a member");
}

static void set_up(void)
{
    coord = coordinator_create(
        (struct coordinator_effects){.send = send_effect, .drop = drop_effect});
}

static void tear_down(void)
{
    coordinator_destroy(coord);
}

static void pass(int64_t span_ms)
{
    int64_t end_ms = now_ms + span_ms;

    for (; coordinator_deadline(coord) <= end_ms; ticks++) {
        now_ms = MAX(now_ms, coordinator_deadline(coord));
        coordinator_tick(coord, now_ms);
    }
    now_ms = end_ms;
}

/*
 * The caller sets what is special about the join, and this fills in the rest.
 */
static void join(int number, struct join own)
{
    char *name = xasprintf("%08d", number);
    char *address = xasprintf("10.0.%d.%d", number / 256, number % 256);

    own.id = own.node = own.node_key = name;
    own.source_address = address;
    own.addresses = (struct str_list){&own.source_address, 1};
    own.role = own.script = "any";
    own.node_rank = -1;
    own.tasks = own.workers = 1;
    own.min_nodes = own.min_nodes ? own.min_nodes : SIZE;
    own.max_nodes = SIZE;
    own.join_timeout_ms = own.node_timeout_ms = own.short_timeout_ms =
        TIMEOUT_MS;
    links[number].member =
        coordinator_join(coord, &links[number], &own, now_ms);
    ck_assert_ptr_nonnull(links[number].member);
    free(address);
    free(name);
}

static void send_from(int number, struct message message)
{
    coordinator_receive(coord, links[number].member, &message, now_ms);
}

static void start(int count, struct join own)
{
    for (int i = 0; i < count; i++)
        join(i, own);
    pass(100);
    for (int i = 0; i < count; i++)
        send_from(
            i, (struct message){MESSAGE_MEMBER_STATE,
                                .member_state = {.attempt = -1,
                                                 .all_processes_gone = true}});
    ck_assert_int_eq(coordinator_phase(coord), PHASE_RUNNING);
}

START_TEST(rank_0_learns_every_address_from_few_messages)
{
    start(SIZE, (struct join){0});
    ck_assert_int_eq(allowed, SIZE - 1);
    ck_assert_int_lt(sent[MESSAGE_STORE_ACL], SIZE / 100);
}
END_TEST

START_TEST(a_placement_is_sent_once_on_each_connection)
{
    const struct run_state *state = &links[7].state;

    start(SIZE, (struct join){0});
    ck_assert(state->same_placement);
    ck_assert_int_eq(state->placement.first_rank, 0);
    coordinator_disconnected(coord, links[7].member, now_ms);
    join(7, (struct join){0});
    ck_assert(!state->same_placement && !state->same_cause);
    ck_assert_int_eq(state->placement.first_rank, 7);
}
END_TEST

START_TEST(half_a_run_falls_silent_without_a_flood_of_notices)
{
    struct message heartbeat = {.type = MESSAGE_HEARTBEAT};

    start(SIZE, (struct join){0});
    for (int i = SIZE / 2; i < SIZE; i++) {
        send_from(i, heartbeat);
        pass(1);
    }
    for (int second = 0; second <= SILENCE_WARNING_MS / 1000; second++) {
        for (int i = 0; i < SIZE / 2; i++)
            send_from(i, heartbeat);
        pass(1000);
    }
    ck_assert_int_eq(links[0].notices, SIZE / 2);
    ck_assert_int_gt(links[1].notices, 0);
    ck_assert_int_lt(sent[MESSAGE_NOTICE], 10 * SIZE);
    ck_assert_int_lt(ticks, SIZE / 16);
    ck_assert_int_eq(coordinator_phase(coord), PHASE_RUNNING);
}
END_TEST

START_TEST(half_a_run_exits_at_a_cost_in_proportion)
{
    start(SIZE,
          (struct join){.min_nodes = SIZE / 2, .independent_workers = _i});
    for (int i = SIZE / 2; i < SIZE; i++) {
        char *id = xasprintf("%08d", i);

        coordinator_disconnected(coord, links[i].member, now_ms);
        coordinator_member_exited(coord, id, now_ms);
        free(id);
    }
    pass(100);
    ck_assert_int_eq(coordinator_phase(coord),
                     _i ? PHASE_RUNNING : PHASE_STOPPING);
    if (_i)
        ck_assert_int_eq(links[0].state.placement.members, SIZE / 2);
    ck_assert_int_lt(sent[MESSAGE_RUN_STATE] + sent[MESSAGE_NOTICE], 16 * SIZE);
}
END_TEST

START_TEST(newcomers_share_their_ticks)
{
    struct join elastic = {.min_nodes = SIZE / 2};

    start(SIZE / 2, elastic);
    for (int i = SIZE / 2; i < SIZE; i++) {
        join(i, elastic);
        pass(1);
    }
    ck_assert_int_eq(coordinator_phase(coord), PHASE_STOPPING);
    ck_assert_int_lt(ticks, SIZE / 16);
}
END_TEST

/*
 * A spare among them makes the count of rejoined members pass the run's size.
 */
START_TEST(a_daemon_rebuilds_the_run)
{
    struct join rejoining = {.min_nodes = SIZE - 1,
                             .under_daemon = true,
                             .rejoining = true,
                             .history.run_instance_id = "l",
                             .history.membership_id = "e",
                             .history.placement.members = SIZE - 1};

    for (int i = !_i; i < SIZE; i++) {
        ck_assert_int_eq(coordinator_phase(coord), PHASE_JOINING);
        rejoining.history.standby = i == 0;
        rejoining.history.placement.index =
            rejoining.history.placement.group_rank = MAX(i - 1, 0);
        join(i, rejoining);
    }
    pass(_i ? 100 : 0);
    ck_assert_int_eq(links[SIZE - 1].state.phase, PHASE_STARTING);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, rank_0_learns_every_address_from_few_messages);
    tcase_add_test(tests, a_placement_is_sent_once_on_each_connection);
    tcase_add_test(tests, half_a_run_falls_silent_without_a_flood_of_notices);
    tcase_add_loop_test(tests, half_a_run_exits_at_a_cost_in_proportion, 0, 2);
    tcase_add_test(tests, newcomers_share_their_ticks);
    tcase_add_loop_test(tests, a_daemon_rebuilds_the_run, 0, 2);
}
