/* Allgathers and their coordinator, over a network that loses messages. */
#include <stdlib.h>
#include <utlist.h>

#include "launcher/services/collective/allgather.h"
#include "src/coordinator/services/collective/allgather_rounds.h"
#include "src/util/xalloc.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define MEMBERS 4
#define CALLS 5
#define RANKS 6
#define NOBODY (-1)

static const int first_ranks[MEMBERS + 1] = {0, 2, 2, 5, RANKS};

struct queued_message {
    struct collective_message message;
    struct queued_message *prev, *next;
};

static struct fake_member {
    struct allgather *allgather;
    struct queued_message *up, *down;
    bool connected;
} members[MEMBERS];

static struct fake_rank {
    int calls, results, problems;
    bool left;
} ranks[RANKS];

static struct allgather_rounds *rounds;
static size_t sizes[CALLS][RANKS];
static const char *expected_problem;
static int messages_up;

static void enqueue(struct queued_message **queue,
                    const struct collective_message *message)
{
    struct queued_message *queued = xcalloc(1, sizeof(*queued));

    queued->message = *message;
    queued->message.name = xstrdup(message->name);
    queued->message.problem = xstrdup(message->problem);
    queued->message.piece = xstrdup(message->piece);
    DL_APPEND(*queue, queued);
}

static void discard_first(struct queued_message **queue)
{
    struct queued_message *queued = *queue;

    DL_DELETE(*queue, queued);
    free((char *)queued->message.name);
    free((char *)queued->message.problem);
    free((char *)queued->message.piece);
    free(queued);
}

static void send_up_cb(const struct collective_message *message, void *arg)
{
    struct fake_member *member = arg;

    messages_up++;
    if (member->connected)
        enqueue(&member->up, message);
}

static void send_down_cb(int member, const struct collective_message *message,
                         void *arg)
{
    if (members[member].connected)
        enqueue(&members[member].down, message);
}

static void add_value(struct bytes *bytes, int call, int rank)
{
    size_t size = sizes[call][rank];
    char *data = xcalloc(size + 1, 1);

    for (size_t i = 0; i < size; i += 101)
        data[i] = (char)(i + call * RANKS + rank);
    bytes_append(bytes, data, size);
    free(data);
}

static void answer_cb(const struct allgather_answer *answer, void *arg)
{
    struct fake_rank *rank = answer->caller;
    struct bytes expected = {0};

    if (answer->problem) {
        assert_contains(answer->problem, expected_problem);
        rank->problems++;
        return;
    }
    for (int i = 0; i < RANKS; i++)
        add_value(&expected, rank->results, i);
    ck_assert_uint_eq(answer->result->size, expected.size);
    ck_assert(!expected.size ||
              memcmp(answer->result->data, expected.data, expected.size) == 0);
    bytes_clear(&expected);
    rank->results++;
}

static int workers_of(int member)
{
    return first_ranks[member + 1] - first_ranks[member];
}

static int member_of(int rank)
{
    int member = 0;

    while (first_ranks[member + 1] <= rank)
        member++;
    return member;
}

static void set_up(void)
{
    memset(ranks, 0, sizeof(ranks));
    memset(sizes, 0, sizeof(sizes));
    expected_problem = "no problem at all";
    messages_up = 0;
    rounds = allgather_rounds_create(MEMBERS, RANKS, send_down_cb, NULL);
    for (int i = 0; i < MEMBERS; i++)
        members[i] = (struct fake_member){
            allgather_create(first_ranks[i], workers_of(i),
                             (struct allgather_handlers){.send = send_up_cb,
                                                         .answer = answer_cb,
                                                         .arg = &members[i]}),
            .connected = true};
}

static void disconnect(struct fake_member *member)
{
    member->connected = false;
    while (member->up)
        discard_first(&member->up);
    while (member->down)
        discard_first(&member->down);
}

static void tear_down(void)
{
    for (int i = 0; i < MEMBERS; i++) {
        disconnect(&members[i]);
        allgather_destroy(members[i].allgather);
    }
    allgather_rounds_destroy(rounds);
}

static void call(int rank, const char *name)
{
    int member = member_of(rank);
    struct bytes bytes = {0};

    add_value(&bytes, ranks[rank].calls++, rank);
    allgather_call(members[member].allgather, rank - first_ranks[member], name,
                   bytes, &ranks[rank]);
}

static void leave(int rank)
{
    int member = member_of(rank);

    ranks[rank].left = true;
    allgather_leave(members[member].allgather, rank - first_ranks[member],
                    "has gone");
}

/* Returns whether there was anything to do. */
static bool deliver(int index, bool upward)
{
    struct fake_member *member = &members[index];
    struct queued_message **queue = upward ? &member->up : &member->down;

    if (!member->connected) {
        member->connected = true;
        allgather_resume(member->allgather);
        return true;
    }
    if (!*queue)
        return false;
    if (upward)
        allgather_rounds_receive(rounds,
                                 (struct allgather_sender){index,
                                                           first_ranks[index],
                                                           workers_of(index)},
                                 &(*queue)->message);
    else
        allgather_receive(member->allgather, &(*queue)->message);
    discard_first(queue);
    return true;
}

static void deliver_all(void)
{
    for (bool busy = true; busy;) {
        busy = false;
        for (int i = 0; i < 2 * MEMBERS; i++)
            busy |= deliver(i / 2, i % 2);
    }
}

static void replace_coordinator(void)
{
    for (int i = 0; i < MEMBERS; i++)
        disconnect(&members[i]);
    allgather_rounds_destroy(rounds);
    rounds = allgather_rounds_create(MEMBERS, RANKS, send_down_cb, NULL);
}

/* The leaver makes fewer calls than the rest. Any call may come early. */
static void advance_rank(int rank, int leaver, int leavers_calls)
{
    if (ranks[rank].calls < (rank == leaver ? leavers_calls : CALLS))
        call(rank, "allgather");
    else if (!ranks[rank].left)
        leave(rank);
}

static void play(int leaver, int leavers_calls)
{
    for (int i = 0; i < CALLS * RANKS; i++)
        sizes[i / RANKS][i % RANKS] =
            seeded_between(0, seeded_one_in(12) ? 2 * CHUNK_BYTES : 9);
    for (int step = seeded_between(0, 900); step > 0; step--) {
        if (seeded_one_in(70))
            replace_coordinator();
        else if (seeded_one_in(40))
            disconnect(&members[seeded_between(0, MEMBERS - 1)]);
        else if (seeded_one_in(8))
            advance_rank(seeded_between(0, RANKS - 1), leaver, leavers_calls);
        else
            deliver(seeded_between(0, MEMBERS - 1), seeded_one_in(2));
    }
    for (int i = 0; i < (CALLS + 1) * RANKS; i++)
        advance_rank(i % RANKS, leaver, leavers_calls);
    deliver_all();
}

START_TEST(every_call_completes_through_outages_and_new_coordinators)
{
    for (int seed = 0; seed < 200; seed++) {
        seeded_seed(seed);
        set_up();
        play(NOBODY, 0);
        for (int i = 0; i < RANKS; i++)
            ck_assert_msg(ranks[i].results == CALLS, "seed %d", seed);
        tear_down();
    }
}
END_TEST

START_TEST(only_the_calls_that_a_leaver_misses_fail)
{
    for (int seed = 0; seed < 200; seed++) {
        seeded_seed(seed);
        set_up();

        int leaver = seeded_between(0, RANKS - 1);
        int made = seeded_between(0, CALLS - 1);
        expected_problem = "has gone";
        play(leaver, made);
        for (int i = 0; i < RANKS; i++)
            ck_assert_msg(ranks[i].results == made &&
                              ranks[i].problems == ranks[i].calls - made,
                          "seed %d", seed);
        tear_down();
    }
}
END_TEST

START_TEST(a_lone_waiter_learns_of_an_exit_that_it_was_away_for)
{
    set_up();
    expected_problem = "has gone";
    call(0, "barrier");
    leave(5);
    disconnect(&members[0]);
    deliver(3, true);
    deliver_all();
    ck_assert_int_eq(ranks[0].problems, 1);
    tear_down();
}
END_TEST

START_TEST(a_member_sends_one_message_for_all_its_workers)
{
    set_up();
    for (int i = 0; i < RANKS; i++)
        call(i, "barrier");
    deliver_all();
    ck_assert_int_eq(ranks[0].results, 1);
    ck_assert_int_eq(messages_up, MEMBERS - 1);
    tear_down();
}
END_TEST

static void assert_one_failure_for_all(void)
{
    deliver_all();
    memset(sizes, 0, sizeof(sizes));
    for (int i = 0; i < RANKS; i++)
        call(i, "barrier");
    deliver_all();
    for (int i = 0; i < RANKS; i++)
        ck_assert(ranks[i].problems == 1 && ranks[i].results == 1);
    tear_down();
}

START_TEST(one_rank_that_disagrees_fails_that_round_alone)
{
    char *phrase = xasprintf("rank %d called broadcast", _i);

    set_up();
    expected_problem = phrase;
    for (int i = 0; i < RANKS; i++)
        call(i, i == _i ? "broadcast" : "barrier");
    assert_one_failure_for_all();
    free(phrase);
}
END_TEST

START_TEST(one_byte_past_the_limit_fails_that_round_alone)
{
    set_up();
    expected_problem = "limit";
    sizes[0][0] = COLLECTIVE_MAX_BYTES;
    sizes[0][_i] = 1;
    for (int i = 0; i < RANKS; i++)
        call(i, "allgather");
    assert_one_failure_for_all();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests,
                   every_call_completes_through_outages_and_new_coordinators);
    tcase_add_test(tests, only_the_calls_that_a_leaver_misses_fail);
    tcase_add_test(tests, a_lone_waiter_learns_of_an_exit_that_it_was_away_for);
    tcase_add_test(tests, a_member_sends_one_message_for_all_its_workers);
    tcase_add_loop_test(tests, one_rank_that_disagrees_fails_that_round_alone,
                        0, RANKS);
    tcase_add_loop_test(tests, one_byte_past_the_limit_fails_that_round_alone,
                        1, 3);
}
