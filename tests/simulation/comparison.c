/*
 * The coordinator's comparison of collectives, against members that only count
 * their calls. A seed decides the pace, each rank's lag, and the rank and the
 * call that differ.
 */
#include <stdlib.h>

#include "src/coordinator/coordinator.h"
#include "src/util/xalloc.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define MAX_RANKS 200
#define TIME_STEP_MS 20
#define SEEDS 60

struct rank {
    struct member_record *member;
    int lag;           /* in calls */
    int round;         /* of the question that it has yet to answer, or 0 */
    int64_t number;    /* that it was asked about */
    int64_t report_ms; /* when it answers, or reports unasked */
};

static struct {
    struct coordinator *coord;
    struct rank ranks[MAX_RANKS];
    int size;
    int64_t now_ms;
    int calls_per_second;
    int64_t history; /* how many calls a record holds */
    int odd_rank;
    int64_t odd_call; /* or 0 in a healthy run */
    int questions;
    struct message mismatch;
    int64_t mismatch_ms;
} run;

static void send_effect(void *link, const struct message *message, void *unused)
{
    struct rank *rank = link;

    if (message->type == MESSAGE_RECORD_QUESTION) {
        run.questions++;
        rank->round = message->record_question.round;
        rank->number = message->record_question.groups.items[0].number;
        rank->report_ms = run.now_ms + seeded_between(0, 2 * TIME_STEP_MS);
    }
    if (message->type == MESSAGE_STALL && rank == run.ranks) {
        ck_assert_msg(!run.mismatch_ms, "a second mismatch was announced");
        message_copy(&run.mismatch, message);
        run.mismatch_ms = run.now_ms;
    }
}

static void receive(int index, struct message message)
{
    coordinator_receive(run.coord, run.ranks[index].member, &message,
                        run.now_ms);
}

static void report(int index)
{
    struct rank *rank = &run.ranks[index];
    int64_t count =
        MAX(run.now_ms * run.calls_per_second / 1000 - rank->lag, 0);
    bool is_odd = index == run.odd_rank && run.odd_call;
    struct rank_record record = {.rank = index,
                                 .key = "0",
                                 .label = "the default group",
                                 .size = run.size,
                                 .has_hook = true,
                                 .count = count};

    if (rank->round && rank->number <= count &&
        count - rank->number < run.history) {
        bool is_odd_call = is_odd && rank->number == run.odd_call;

        record.has_hash = true;
        record.hash = rank->number + (is_odd && rank->number >= run.odd_call);
        record.call =
            (struct recorded_call){.signature = 1 + is_odd_call,
                                   .text = is_odd_call ? "odd" : "usual"};
    }
    receive(index,
            (struct message){MESSAGE_RECORD_REPORT,
                             .record_report = {.round = rank->round,
                                               .records = {&record, 1}}});
    rank->round = 0;
    rank->report_ms = run.now_ms + 1500;
}

static void pass(int64_t span_ms)
{
    for (int64_t end_ms = run.now_ms + span_ms; run.now_ms < end_ms;) {
        run.now_ms += TIME_STEP_MS;
        for (int i = 0; i < run.size; i++)
            if (run.ranks[i].report_ms <= run.now_ms)
                report(i);
        if (coordinator_deadline(run.coord) <= run.now_ms)
            coordinator_tick(run.coord, run.now_ms);
    }
}

static void start(int size, int calls_per_second)
{
    run.coord =
        coordinator_create((struct coordinator_effects){.send = send_effect});
    run.size = size;
    run.calls_per_second = calls_per_second;
    run.history = INT32_MAX;
    for (int i = 0; i < size; i++) {
        char *name = xasprintf("node%03d", i);
        struct join join = {.id = name,
                            .node = name,
                            .node_key = name,
                            .source_address = "10.0.0.1",
                            .role = "any",
                            .script = "any",
                            .node_rank = i,
                            .tasks = 1,
                            .workers = 1,
                            .min_nodes = size,
                            .max_nodes = size,
                            .join_timeout_ms = INT32_MAX,
                            .node_timeout_ms = INT32_MAX};

        run.ranks[i] = (struct rank){
            .member = coordinator_join(run.coord, &run.ranks[i], &join, 0),
            .lag = seeded_between(0, calls_per_second),
            .report_ms = seeded_between(0, 1500)};
        free(name);
    }
    coordinator_tick(run.coord, 0);
    for (int i = 0; i < size; i++)
        receive(i,
                (struct message){MESSAGE_MEMBER_STATE,
                                 .member_state = {.attempt = -1,
                                                  .all_processes_gone = true}});
    ck_assert_int_eq(coordinator_phase(run.coord), PHASE_RUNNING);
}

static void tear_down(void)
{
    coordinator_destroy(run.coord);
    message_clear(&run.mismatch);
    memset(&run, 0, sizeof(run));
}

START_TEST(the_first_difference_is_named_within_ten_seconds)
{
    static const int paces[] = {1, 10, 1000, 100000};

    seeded_seed(_i);

    int size = seeded_between(3, MAX_RANKS);
    start(size, SEEDED_PICK(paces));
    run.odd_rank = seeded_between(0, size - 1);
    run.odd_call = seeded_between(1, 10 * run.calls_per_second);
    pass(run.odd_call * 1000 / run.calls_per_second + 10000);

    char *expected = xasprintf(
        "rank %d (node%03d) is out of step at collective %d of the default "
        "group\nrank %d called odd\n",
        run.odd_rank, run.odd_rank, (int)run.odd_call, run.odd_rank);
    ck_assert_int_gt(run.mismatch_ms, 0);
    assert_contains(run.mismatch.stall.text, expected);
    free(expected);
    pass(5000);
}
END_TEST

START_TEST(the_rank_is_named_even_if_its_call_has_been_overwritten)
{
    start(4, 10000);
    run.history = 15000;
    run.odd_rank = 1;
    run.odd_call = 7;
    for (int i = 0; i < run.size; i++)
        run.ranks[i].report_ms = 5000;
    pass(15000);
    ck_assert_int_eq(run.mismatch.stall.rank, 1);
    assert_contains(run.mismatch.stall.text, "no longer on record");
}
END_TEST

START_TEST(a_healthy_run_costs_one_question_a_second_at_any_pace)
{
    seeded_seed(_i);
    start(MAX_RANKS, _i ? 1000000 : 10);
    pass(30000);
    ck_assert_int_eq(run.mismatch_ms, 0);
    ck_assert_int_gt(run.questions, 20 * MAX_RANKS);
    ck_assert_int_le(run.questions, 30 * MAX_RANKS);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, the_first_difference_is_named_within_ten_seconds,
                        0, SEEDS);
    tcase_add_test(tests,
                   the_rank_is_named_even_if_its_call_has_been_overwritten);
    tcase_add_loop_test(
        tests, a_healthy_run_costs_one_question_a_second_at_any_pace, 0, 2);
}
