/* The choice of addresses where NAT lies between two hosts of a run. */
#include "src/coordinator/coordinator.h"
#include "src/util/macros.h"
#include "src/util/str.h"
#include "tests/support/unit.h"

#define PORT 29400

struct address_case {
    const char *addresses;
    const char
        *dialed_address; /* NULL for the launcher that is the coordinator */
    int dialed_port;
    const char *source_address;
    const char *expected_master, *expected_own;
};

/* clang-format off */
static const struct {
    const char *title;
    struct address_case members[2];
} cases[] = {
    {"containers behind NAT on two hosts, with rank 0's port published", {
        {"172.17.0.2", NULL, 0, NULL, "172.17.0.2", "172.17.0.2"},
        {"172.17.0.3", "192.0.2.1", PORT, "192.0.2.2", "192.0.2.1", "172.17.0.3"}}},
    {"the same, where both containers have one address", {
        {"172.17.0.2", NULL, 0, NULL, "192.0.2.1", NULL},
        {"172.17.0.2", "192.0.2.1", PORT, "192.0.2.2", "192.0.2.1", NULL}}},
    {"a service address in front of pods that reach each other", {
        {"10.244.1.5", NULL, 0, NULL, "10.244.1.5", "10.244.1.5"},
        {"10.244.2.7", "10.96.0.9", PORT, "10.244.2.7", "10.244.1.5", "10.244.2.7"}}},
    {"hosts of one private network that call a daemon outside it", {
        {"172.17.0.1,192.168.5.1,10.0.0.1", "192.0.2.9", PORT, "198.51.100.1", "10.0.0.1", "10.0.0.1"},
        {"172.17.0.1,10.0.0.2", "192.0.2.9", PORT, "198.51.100.2", "10.0.0.1", "10.0.0.2"}}},
    {"hosts of two private networks, each with a public address", {
        {"10.1.0.1", "192.0.2.9", PORT, "198.51.100.1", "198.51.100.1", "10.1.0.1"},
        {"10.2.0.2", "192.0.2.9", PORT, "198.51.100.2", "198.51.100.1", "10.2.0.2"}}},
    {"routed networks behind one gateway's address", {
        {"10.1.0.1", "192.0.2.9", PORT, "198.51.100.1", "10.1.0.1", "10.1.0.1"},
        {"10.2.0.2", "192.0.2.9", PORT, "198.51.100.1", "10.1.0.1", "10.2.0.2"}}},
    {"one host, whose second address is the endpoint", {
        {"10.0.0.1,10.0.0.9", NULL, 0, NULL, "localhost", NULL},
        {"10.0.0.1,10.0.0.9", "10.0.0.9", PORT, "10.0.0.1", "localhost", NULL}}},
};
/* clang-format on */

static void send_cb(void *link, const struct message *message, void *arg)
{
    if (message->type == MESSAGE_RUN_STATE)
        *(struct placement *)link = message->run_state.placement;
}

START_TEST(each_member_gets_addresses_that_it_can_use)
{
    static const char *const names[] = {"node1", "node2"};
    const struct address_case *members = cases[_i].members;
    struct coordinator *run =
        coordinator_create((struct coordinator_effects){.send = send_cb});
    struct placement got[2] = {0};

    for (int i = 0; i < 2; i++) {
        struct strv addresses = {0};

        strv_split(&addresses, members[i].addresses, ",");

        struct join join = {.id = names[i],
                            .node = names[i],
                            .node_key = names[i],
                            .role = "default",
                            .script = "train.py",
                            .addresses = str_list_of(&addresses),
                            .dialed_address = members[i].dialed_address,
                            .dialed_port = members[i].dialed_port,
                            .source_address = members[i].source_address,
                            .runs_coordinator = !members[i].dialed_address,
                            .listen_port = PORT,
                            .node_rank = i,
                            .tasks = 1,
                            .workers = 1,
                            .min_nodes = 2,
                            .max_nodes = 2,
                            .join_timeout_ms = 1000,
                            .node_timeout_ms = 1000,
                            .short_timeout_ms = 1000};

        ck_assert(coordinator_join(run, &got[i], &join, 0));
        strv_clear(&addresses);
    }
    for (int i = 0; i < 2; i++) {
        ck_assert_msg(streq(got[i].master_address, members[i].expected_master),
                      "%s: %s has master %s", cases[_i].title, names[i],
                      got[i].master_address);
        ck_assert_pstr_eq(got[i].own_address, members[i].expected_own);
    }
    coordinator_destroy(run);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_member_gets_addresses_that_it_can_use, 0,
                        COUNT_OF(cases));
}
