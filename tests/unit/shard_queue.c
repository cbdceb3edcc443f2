/* Drives the queue with slots that hold one shard each, on a made-up clock. */
#include "src/coordinator/services/shards/failing_nodes.h"
#include "src/coordinator/services/shards/queue.h"
#include "src/util/clock.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define SLOTS 4
#define MOST_SHARDS 60
#define NONE (-1)

static struct shard_queue *queue;
static int64_t now_ms;
static char owners[SLOTS / 2]; /* of two slots each */
static struct {
    int shard;
    int64_t started_ms;
    bool asked;
} slots[SLOTS];
static int grants[MOST_SHARDS];
static int refunds;

static bool grant_effect(void *owner, int rank, int shard, int failures,
                         bool is_copy, void *arg)
{
    bool is_running = false;

    for (int other = 0; other < SLOTS; other++)
        is_running |= slots[other].shard == shard;
    ck_assert_int_eq(is_copy, is_running);
    ck_assert_ptr_eq(owner, &owners[rank / 2]);
    ck_assert(slots[rank].asked);
    slots[rank].asked = false;
    slots[rank].shard = shard;
    slots[rank].started_ms = now_ms;
    grants[shard]++;
    return true;
}

static void cancel_effect(void *owner, int rank, int shard, void *arg)
{
    ck_assert_int_eq(slots[rank].shard, shard);
    slots[rank].shard = NONE;
}

static void refund_effect(void *owner, void *arg)
{
    refunds++;
}

static void open_queue(int count)
{
    shard_queue_destroy(queue);
    queue = shard_queue_create(
        count, (struct shard_effects){grant_effect, cancel_effect,
                                      refund_effect, NULL});
    now_ms = refunds = 0;
    memset(grants, 0, sizeof(grants));
    for (int rank = 0; rank < SLOTS; rank++) {
        slots[rank].shard = NONE;
        slots[rank].asked = false;
    }
}

static int64_t dispatch(bool takes_copies)
{
    for (int rank = 0; rank < SLOTS; rank++)
        if (slots[rank].shard == NONE && !slots[rank].asked) {
            slots[rank].asked = true;
            shard_queue_want(queue, &owners[rank / 2], rank, takes_copies);
        }
    return shard_queue_dispatch(queue, now_ms);
}

static int let_go(int rank)
{
    int shard = slots[rank].shard;

    slots[rank].shard = NONE;
    return shard;
}

static void finish(int rank)
{
    shard_queue_finish(queue, rank, let_go(rank), now_ms);
}

static bool is_over(void)
{
    struct shard_counts counts = shard_queue_counts(queue);

    return counts.done + counts.failed == counts.count;
}

/* Slot 0 takes so long for a shard, and the others 100 ms. */
static int64_t time_to_finish(int64_t slow_ms, bool takes_copies)
{
    open_queue(MOST_SHARDS);
    for (; !is_over(); now_ms += 10) {
        for (int rank = 0; rank < SLOTS; rank++)
            if (slots[rank].shard != NONE &&
                now_ms - slots[rank].started_ms >= (rank ? 100 : slow_ms))
                finish(rank);
        dispatch(takes_copies);
    }
    return now_ms - 10;
}

START_TEST(a_slow_slot_costs_no_more_than_its_absence)
{
    ck_assert_int_eq(time_to_finish(20000, true), 2000);
    ck_assert_int_eq(grants[0], 2);
    ck_assert_int_eq(time_to_finish(20000, false), 20000);
    ck_assert_int_eq(grants[0], 1);
}
END_TEST

START_TEST(copies_wait_for_a_peer_and_go_to_another_owner)
{
    open_queue(2);
    ck_assert_int_eq(dispatch(true), NEVER);
    now_ms = 1000;
    finish(1);
    ck_assert_int_eq(dispatch(true), SPECULATE_FACTOR * 1000);
    now_ms = SPECULATE_FACTOR * 1000 - 1;
    dispatch(true);
    ck_assert_int_eq(grants[0], 1);
    now_ms++;
    dispatch(true);
    ck_assert_int_eq(slots[2].shard, 0);
    for (; now_ms < 100000; now_ms += 1000)
        dispatch(true);
    ck_assert_int_eq(grants[0], SPECULATE_MAX_COPIES);
    ck_assert(!shard_queue_fail(queue, 0, let_go(0), 0, now_ms));
    finish(2);
    ck_assert_int_eq(shard_queue_counts(queue).done, 2);
    for (int rank = 0; rank < SLOTS; rank++)
        ck_assert_int_eq(slots[rank].shard, NONE);
}
END_TEST

START_TEST(a_broken_slot_gets_no_retries)
{
    open_queue(MOST_SHARDS);
    for (dispatch(false); !is_over(); dispatch(false))
        if (slots[0].shard != NONE)
            shard_queue_fail(queue, 0, let_go(0), 1, now_ms);
        else
            for (int rank = 1; rank < SLOTS; rank++)
                if (slots[rank].shard != NONE)
                    finish(rank);
    ck_assert_int_eq(shard_queue_counts(queue).done, MOST_SHARDS);
}
END_TEST

#define SHARD_MS 1000

/* The second owner's slots fail every shard until this time. */
struct faults {
    int64_t broken_until_ms;
    int first_bad, bad_count;
    int retries;
};

/* Failures come at once. Returns how many shards the second owner finished. */
static int play(struct faults faults)
{
    int finished = 0;

    open_queue(MOST_SHARDS);
    for (dispatch(false); !is_over(); now_ms += 10, dispatch(false)) {
        ck_assert_int_lt(now_ms, 10 * MOST_SHARDS * SHARD_MS);
        for (int rank = 0; rank < SLOTS; rank++) {
            int shard = slots[rank].shard;
            bool is_bad = shard >= faults.first_bad &&
                          shard < faults.first_bad + faults.bad_count;

            if (shard == NONE)
                continue;
            if (is_bad || (rank >= 2 && now_ms < faults.broken_until_ms)) {
                shard_queue_fail(queue, rank, let_go(rank), faults.retries,
                                 now_ms);
            } else if (now_ms - slots[rank].started_ms >= SHARD_MS) {
                finished += rank >= 2;
                finish(rank);
            }
        }
    }
    ck_assert_int_eq(shard_queue_counts(queue).failed, faults.bad_count);
    for (int i = 0; i < faults.bad_count; i++)
        ck_assert(shard_queue_has_failed(queue, faults.first_bad + i));
    return finished;
}

START_TEST(a_broken_owner_costs_no_shard)
{
    int total = 0;

    play((struct faults){.broken_until_ms = NEVER, .retries = _i});
    for (int shard = 0; shard < MOST_SHARDS; shard++)
        total += grants[shard];
    ck_assert_int_le(total, MOST_SHARDS + 10);
}
END_TEST

START_TEST(a_mended_owner_returns)
{
    ck_assert_int_gt(
        play((struct faults){.broken_until_ms = SET_ASIDE_MIN_MS / 2}),
        MOST_SHARDS / 4);
}
END_TEST

START_TEST(a_command_that_is_broken_everywhere_gets_only_its_retries)
{
    play((struct faults){.bad_count = MOST_SHARDS, .retries = _i});
    ck_assert_int_lt(now_ms, SET_ASIDE_MIN_MS);
    for (int shard = 0; shard < MOST_SHARDS; shard++)
        ck_assert_int_eq(grants[shard], _i + 1);
}
END_TEST

START_TEST(bad_shards_in_a_row_set_no_owner_aside_for_long)
{
    ck_assert_int_ge(play((struct faults){.first_bad = _i, .bad_count = 20}),
                     16);
    for (int shard = 0; shard < MOST_SHARDS; shard++)
        ck_assert_int_le(grants[shard], 2);
}
END_TEST

START_TEST(only_the_bad_shards_fail_beside_a_broken_owner)
{
    play((struct faults){
        .broken_until_ms = NEVER, .first_bad = _i, .bad_count = 20});
}
END_TEST

static void reconnect(int owner, bool keeps_its_shards)
{
    shard_queue_drop_owner(queue, &owners[owner]);
    for (int rank = 2 * owner; rank < 2 * owner + 2; rank++) {
        slots[rank].asked = false;
        if (!keeps_its_shards)
            let_go(rank);
        if (slots[rank].shard != NONE)
            shard_queue_adopt(queue, &owners[owner], rank, slots[rank].shard,
                              now_ms);
    }
}

/* Every fifth shard always fails, and only failures may spend its retries. */
START_TEST(every_shard_ends_once_under_seeded_faults)
{
    int ends[MOST_SHARDS] = {0}, failures[MOST_SHARDS] = {0};
    bool takes_copies = _i % 2;

    seeded_seed(_i);
    open_queue(MOST_SHARDS);
    for (int step = 0; !is_over(); step++) {
        int rank = seeded_between(0, SLOTS - 1), shard = slots[rank].shard;

        ck_assert_int_lt(step, 100000);
        now_ms += seeded_one_in(10) ? 5000 : 10;
        if (seeded_one_in(10)) {
            reconnect(rank / 2, seeded_one_in(2));
        } else if (shard != NONE && seeded_one_in(10)) {
            shard_queue_give_back(queue, rank, let_go(rank));
        } else if (shard != NONE && shard % 5 == 0) {
            failures[shard]++;
            ends[shard] +=
                shard_queue_fail(queue, rank, let_go(rank), 2, now_ms);
        } else if (shard != NONE) {
            ends[shard]++;
            finish(rank);
        }
        dispatch(takes_copies);
    }
    for (int shard = 0; shard < MOST_SHARDS; shard++) {
        int least = shard % 5 == 0 ? 3 : 0;

        ck_assert_int_eq(ends[shard], 1);
        ck_assert_int_eq(shard_queue_has_failed(queue, shard), least > 0);
        ck_assert(failures[shard] == least ||
                  ((takes_copies || refunds > 0) && failures[shard] > least));
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_slow_slot_costs_no_more_than_its_absence);
    tcase_add_test(tests, copies_wait_for_a_peer_and_go_to_another_owner);
    tcase_add_test(tests, a_broken_slot_gets_no_retries);
    tcase_add_loop_test(tests, a_broken_owner_costs_no_shard, 0, 3);
    tcase_add_test(tests, a_mended_owner_returns);
    tcase_add_loop_test(
        tests, a_command_that_is_broken_everywhere_gets_only_its_retries, 0, 3);
    tcase_add_loop_test(tests, bad_shards_in_a_row_set_no_owner_aside_for_long,
                        0, 20);
    tcase_add_loop_test(tests, only_the_bad_shards_fail_beside_a_broken_owner,
                        0, 20);
    tcase_add_loop_test(tests, every_shard_ends_once_under_seeded_faults, 0,
                        50);
}
