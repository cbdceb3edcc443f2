/* The control protocol's codec. */
#include <stdlib.h>

#include "src/wire/message.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define MUTATIONS 2000

/* By position, so that the compiler asks for each field that is added. */
#define PLACEMENT                                                          \
    {                                                                      \
        1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, true, true, true, true, 13, \
            {true, {gpus, 2}}, "m", "h", "name", "node",                   \
        {                                                                  \
            addresses, 2                                                   \
        }                                                                  \
    }
/* The third field is at_ms, which stays with the sender. */
#define CAUSE                                                                 \
    {                                                                         \
        CAUSE_OOM, BLAME_ROOT_CAUSE, 0, 5000000000, 137, 9, NO_RANK, 3, true, \
            true, "node", "\"caf\xc3\xa9\"\n", "a.py", 88, "back\\trace",     \
            false, true, ENDED_WHILE_WAITING, 5, 8, "finding", true, "Xid"    \
    }

static const int gpus[] = {0, 1};
static const int64_t steps[] = {0, 5000000000};
static const char *const addresses[] = {"192.0.2.1", "::2"};
static const struct job_option options[] = {{"--shard-dir", "/out", "7 8.9"}};
static const struct failover_candidate candidates[] = {
    {"id", "192.0.2.1", 7, true}};
static const struct ballot ballots[] = {{.term = 3}};
static const struct rank_status ranks[] = {{7, 8, true}, {0}};
static const struct step_window windows[] = {{1, 7, {gpus, 2}}};
static const struct bad_node bad_nodes[] = {
    {"node", NODE_FAULT_LOST, "reason", NODE_EXCLUDED, 2}};
static const int ports[] = {32768, 65535};
static const int owners[] = {OWNER_OWN_USER, OWNER_NOT_HERE};

/* clang-format off */
static const struct message samples[] = {
    {MESSAGE_HELLO, .handshake = {.version = 1, .run = "4711.0", .nonce = "ab",
        .step = "4711.0", .task = 3, .observer = true}},
    {MESSAGE_CHALLENGE, .handshake = {.method = "token", .nonce = "cd",
        .munge = true, .daemon = true, .served = {SERVES_ELECTION, 2, true}}},
    {MESSAGE_PROOF, .handshake = {.mac = "ef", .credential = "c", .by_key = true}},
    {MESSAGE_WELCOME, .handshake = {.mac = "01", .node = "n", .credential = "c"}},
    {MESSAGE_JOIN, .join = {"id", "node", "key", -1, 1, 2, 3, true,
        {addresses, 2}, "advertised", 65535, "dialed", 4, "source", true,
        "run", true, "role", "a.py", "n[1-2]", 16,
        {{addresses, 1}, true, true, {true, {gpus, 1}}}, 5, 6, 7, 8, true, true,
        {options, 1}, "output", {addresses, 2}, true, true, 21, true, true, 5000000000, 9, 16, 18, 19, 20,
        10, 11, true,
        {"instance", "membership", 12, 13, 17, 14, true, true, true, PLACEMENT,
         "coordinator", "its id", 15, true, true, {ballots, 1}, "exited", "ran"}}},
    {MESSAGE_MEMBER_STATE, .member_state = {-1, 2, 3, 4, 15, true, true, true, true, true,
        true, true, 5, CAUSE, {true, 5000000000, NODE_FAULT_GPU, "finding", "Xid", "550", "none"}}},
    {MESSAGE_REFUSE, .refusal = {"no", true}},
    {MESSAGE_NOTICE, .notice = {"", true, true}},
    {MESSAGE_STORE_ACL, .store_acl = {{addresses, 2}}},
    {MESSAGE_STEP_SECRET, .step_secret = {"0123"}},
    {MESSAGE_RUN_STATE, .run_state = {PHASE_OVER, "instance", "membership", 1, 8, 2, 3, 4,
        {candidates, 1}, true, true, true, 5, 6, 15, "node", true, true, 7,
        PLACEMENT, PRINTS_NOTHING, "n[1-2]", 13, true, true, 9, true, {10, 11, 12},
        CAUSE, true, true, true, true}},
    {MESSAGE_BAD_NODES, .bad_nodes = {{bad_nodes, 1}}},
    {MESSAGE_HEARTBEAT, .heartbeat = {-5000000000, 5000000000, true, 1, true, true}},
    {MESSAGE_BALLOT, .ballot = {1, 2, {3, 4, 5, 6, {candidates, 1}, {true, true, true}},
        {7, 8, 9, 10, {candidates, 1}, {true, true, true}}, 11, true, "id", 13}},
    {MESSAGE_QUERY, .query = {"run", true, true, 1, REQUEST_RESTART, "identity", 2,
        "node"}},
    {MESSAGE_RUN_STATUS, .run_status = {"identity", true, "no", "run", "a.py", "state",
        "note", "master", 1, 2, 3, 4, 5, 6, 7, 8, 9, "1000", 10, 11, 12, true,
        true, "finding", {bad_nodes, 1}}},
    {MESSAGE_MEMBER_STATUS, .member_status = {"node", "state", -1, 1, 2, 3,
        {ranks, 2}, {1, {gpus, 2}, "socket", 2, "192.0.2.1"}}},
    {MESSAGE_STACK_GROUP, .stack = {1, 2, STACK_WAITING, {gpus, 2}, "barrier",
        "main, a.py:1", true, "0-1", "n[1-2]", "summary", true,
        {&(const struct last_collective){"0", "barrier()"}, 1}}},
    {MESSAGE_STACK, .stack = {.ranks = {gpus, 2}}},
    {MESSAGE_PROGRESS, .progress = {1, 2, true, 3, 4, {steps, 2}, {windows, 1},
        true, 9, 10, 11, true, true, 12}},
    {MESSAGE_STALL, .stall = {STALL_STRAGGLER, 1, 2, NO_RANK, "node", 3, 130,
        "text", true, true}},
    {MESSAGE_RECORD_REPORT, .record_report = {1, 2, true, true,
        {&(const struct rank_record){3, "key", "label", 4, true, true, 5, 6, true,
            {RECORDED_BLOCKS, 9, 7, "barrier()", "fit", "a.py:1", "b.py:2"}, true, 8,
            {.text = "send()"}, {steps, 2}}, 1}}},
    {MESSAGE_RECORD_QUESTION, .record_question = {1, 2, true, true,
        {&(const struct group_question){"key", 3, 5000000000}, 1}}},
    {.type = MESSAGE_END_OF_STATUS},
    {MESSAGE_REDIRECT, .redirect = {"192.0.2.1", 7}},
    {MESSAGE_COLLECTIVE, .collective = {1, "user", 3, 5000000000, "barrier",
        "none", 4, 5, "eA=="}},
    {.type = MESSAGE_SHARD},
    {MESSAGE_STORE_QUESTION, .store_check = {1, "192.0.2.1", "192.0.2.2", 2,
        {ports, 2}, 3, 4, {owners, 2}}},
    {MESSAGE_STORE_ANSWER, .store_check = {.owners = {owners, 2}}},
    {MESSAGE_VALUE_QUESTION, .shared_value = {1, "name", 2, "text", "id"}},
    {MESSAGE_VALUE_ANSWER, .shared_value = {.name = "name"}},
    {MESSAGE_SAFEGUARDS, .safeguards = {1, true, 2, 10, "warning"}},
    {MESSAGE_BREAKPOINTS, .breakpoints = {1, {gpus, 2}, "socket", 2, "192.0.2.1"}},
    {MESSAGE_DEBUG, .debug = {1, "text", true, true}},
    {MESSAGE_STEP_RESULT, .step_result = {42, 1, CERTAINTY_CERTAIN, 3}},
    {MESSAGE_SIGNAL, .signal = {15, 1000}},
    {MESSAGE_JOB_REQUEST, .job_request = {true, "n[1-2]"}},
    {MESSAGE_JOB_ANSWER, .job_answer = {"problem", 1, 5000000000, true}},
    {MESSAGE_TASK_FAILURE, .task_failure = {"node", 1, 2}},
};
/* clang-format on */

_Static_assert(COUNT_OF(samples) == MESSAGE_TYPE_COUNT - 1,
               "each type needs a sample");

static bool decode(struct message *message, const char *text)
{
    return message_decode(message, text, strlen(text));
}

static void assert_encodes_to(const struct message *message, const char *text)
{
    char *encoded = message_encode(message);

    ck_assert_str_eq(encoded, text);
    free(encoded);
}

/* Word by word, to notice a field that the codec's own table lacks. */
static void assert_same_fields(const struct message *sent,
                               const struct message *copy,
                               const struct message *got)
{
    for (size_t at = 0; at < sizeof(*sent); at += sizeof(char *)) {
        const char *sent_word, *copied_word, *got_word;

        memcpy(&sent_word, (const char *)sent + at, sizeof(char *));
        memcpy(&copied_word, (const char *)copy + at, sizeof(char *));
        memcpy(&got_word, (const char *)got + at, sizeof(char *));
        /* A copy differs from its original only in its pointers. */
        if (sent_word != copied_word)
            ck_assert_ptr_nonnull(got_word);
        else
            ck_assert_msg(got_word == sent_word, "type %d differs at byte %zu",
                          sent->type, at);
    }
}

START_TEST(every_field_survives_a_round_trip)
{
    char *text = message_encode(&samples[_i]);
    struct message copy, got;

    message_copy(&copy, &samples[_i]);
    ck_assert(decode(&got, text));
    assert_same_fields(&samples[_i], &copy, &got);
    ck_assert(message_equal(&samples[_i], &got));
    message_clear(&copy);
    message_clear(&got);
    free(text);
}
END_TEST

START_TEST(a_message_that_is_cut_short_is_refused)
{
    char *text = message_encode(&samples[_i]);
    struct message got;

    for (size_t length = 0; length < strlen(text); length++)
        ck_assert(!message_decode(&got, text, length));
    free(text);
}
END_TEST

START_TEST(a_mutant_is_refused_or_can_be_passed_on)
{
    static const char *const words[] = {
        "null", "true", "-", "1e9",     "99999999999", "\"",
        "{}",   "[",    ",", "\\u0000", "\\ud800"};
    char *text = message_encode(&samples[_i]);
    int accepted = 0;

    seeded_seed(_i);
    for (int i = 0; i < MUTATIONS; i++) {
        char *mutant = seeded_mutate(text, words, COUNT_OF(words));
        struct message got, again;

        if (decode(&got, mutant)) {
            char *passed_on = message_encode(&got);

            accepted++;
            ck_assert_msg(decode(&again, passed_on), "%s", mutant);
            assert_encodes_to(&again, passed_on);
            message_clear(&again);
            message_clear(&got);
            free(passed_on);
        }
        free(mutant);
    }
    ck_assert(accepted > 0 && accepted < MUTATIONS);
    free(text);
}
END_TEST

static const char *const malformed[] = {
    "[]",
    "{}",
    "{\"type\":1}",
    "{\"type\":\"heartbeat\"} x",
    "{\"type\":\"heartbeat\",\"quorum_age_ms\":-1}",
    "{\"type\":\"notice\"}",
    "{\"type\":\"notice\",\"text\":null}",
    "{\"type\":\"notice\",\"text\":\"a\\u0000b\"}",
    "{\"type\":\"notice\",\"text\":\"a\",\"warning\":1}",
    "{\"type\":\"run_state\",\"phase\":99}",
    "{\"type\":\"run_state\",\"attempt\":-1}",
    "{\"type\":\"run_state\",\"attempt\":4294967297}",
    "{\"type\":\"run_state\",\"attempt\":1.5}",
    "{\"type\":\"run_state\",\"store_port\":65536}",
    "{\"type\":\"run_state\",\"signal_node\":\"a\",\"cause\":{\"kind\":99}}",
    "{\"type\":\"member_state\",\"failure\":{\"exit_code\":256}}",
    "{\"type\":\"member_state\",\"failure\":\"exit 1\"}",
    "{\"type\":\"store_question\",\"client_ports\":80}",
    "{\"type\":\"store_question\",\"client_ports\":[80,65536]}",
    "{\"type\":\"store_question\",\"client_ports\":[80,\"81\"]}",
    "{\"type\":\"store_acl\",\"addresses\":\"192.0.2.1,::2\"}",
    "{\"type\":\"store_acl\",\"addresses\":[\"::2\",null]}",
    "{\"type\":\"run_state\",\"substitutes\":[{\"id\":\"a\"}]}",
    "{\"type\":\"progress\",\"windows\":[{\"own_us\":[1]},2]}",
};

START_TEST(a_malformed_message_is_refused)
{
    struct message got;

    ck_assert_msg(!decode(&got, malformed[_i]), "%s", malformed[_i]);
}
END_TEST

START_TEST(what_a_later_release_adds_is_ignored)
{
    struct message got;

    ck_assert(decode(&got, "{\"type\":\"news\",\"text\":[1]}"));
    ck_assert_int_eq(got.type, MESSAGE_UNKNOWN);
    ck_assert(
        decode(&got, "{\"type\":\"run_state\",\"news\":{},\"attempt\":2}"));
    ck_assert_int_eq(got.run_state.attempt, 2);
    message_clear(&got);
}
END_TEST

/* A launcher of any other version must be able to show why it is refused. */
START_TEST(a_refusal_keeps_its_keys)
{
    assert_encodes_to(
        &(struct message){MESSAGE_REFUSE, .refusal = {"no", true}},
        "{\"text\":\"no\",\"serious\":true,\"type\":\"refuse\"}");
}
END_TEST

START_TEST(bytes_that_are_not_utf8_arrive_escaped)
{
    char *text = message_encode(&(struct message){
        MESSAGE_NOTICE, .notice = {.text = "a\xff\xed\xa0\x80"}});
    struct message got;

    ck_assert(decode(&got, text));
    ck_assert_str_eq(got.notice.text, "a\\xff\\xed\\xa0\\x80");
    message_clear(&got);
    free(text);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_field_survives_a_round_trip, 0,
                        COUNT_OF(samples));
    tcase_add_loop_test(tests, a_message_that_is_cut_short_is_refused, 0,
                        COUNT_OF(samples));
    tcase_add_loop_test(tests, a_mutant_is_refused_or_can_be_passed_on, 0,
                        COUNT_OF(samples));
    tcase_add_loop_test(tests, a_malformed_message_is_refused, 0,
                        COUNT_OF(malformed));
    tcase_add_test(tests, what_a_later_release_adds_is_ignored);
    tcase_add_test(tests, a_refusal_keeps_its_keys);
    tcase_add_test(tests, bytes_that_are_not_utf8_arrive_escaped);
}
