/* Parsing and printing of HOST:PORT, with IPv6 and with malformed text. */
#include <stdlib.h>

#include "src/net/endpoint.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define ROUNDS 5000

static const struct {
    const char *text, *host;
    int port;
} endpoints[] = {
    {"node1", "node1", NO_PORT},
    {"node-1.example:29500", "node-1.example", 29500},
    {"192.0.2.1:0", "192.0.2.1", 0},
    {":65535", "", 65535},
    {"", "", NO_PORT},
    {"[::1]", "::1", NO_PORT},
    {"[fe80::1%eth0]:7", "fe80::1%eth0", 7},
    {"2001:db8::1:29500", "2001:db8::1", 29500},
};

START_TEST(host_and_port_are_told_apart)
{
    struct endpoint endpoint;

    ck_assert(endpoint_parse(endpoints[_i].text, &endpoint));
    ck_assert_str_eq(endpoint.host, endpoints[_i].host);
    ck_assert_int_eq(endpoint.port, endpoints[_i].port);
}
END_TEST

static const char *const malformed[] = {
    "node:",  "node:65536", "node:-1",     "node:http",
    "a:b:1",  "::1",        "[::1",        "[::1]7",
    "[::1]:", "-node:1",    "two words:1", "tcp://node:1"};

START_TEST(a_malformed_endpoint_is_refused)
{
    struct endpoint endpoint;

    ck_assert_msg(!endpoint_parse(malformed[_i], &endpoint), "%s",
                  malformed[_i]);
}
END_TEST

START_TEST(the_longest_host_fits_its_label)
{
    struct endpoint endpoint;
    char host[sizeof(endpoint.host) + 1] = "";

    memset(host, 'a', sizeof(endpoint.host));
    ck_assert(!endpoint_parse(host, &endpoint));
    host[1] = ':';
    ck_assert(
        endpoint_parse(endpoint_label(host + 1, MAX_PORT).text, &endpoint));
    ck_assert_str_eq(endpoint.host, host + 1);
    ck_assert_int_eq(endpoint.port, MAX_PORT);
}
END_TEST

START_TEST(a_label_reads_back_as_what_was_parsed)
{
    static const char *const words[] = {"[", "]", ":", "::", "%", "9"};
    int accepted = 0;

    seeded_seed(0);
    for (int round = 0; round < ROUNDS; round++) {
        char *text =
            seeded_mutate(SEEDED_PICK(endpoints).text, words, COUNT_OF(words));
        struct endpoint first, again;

        if (endpoint_parse(text, &first) && first.port != NO_PORT) {
            accepted++;
            ck_assert(endpoint_parse(
                endpoint_label(first.host, first.port).text, &again));
            ck_assert_str_eq(again.host, first.host);
            ck_assert_int_eq(again.port, first.port);
        }
        free(text);
    }
    ck_assert_int_gt(accepted, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, host_and_port_are_told_apart, 0,
                        COUNT_OF(endpoints));
    tcase_add_loop_test(tests, a_malformed_endpoint_is_refused, 0,
                        COUNT_OF(malformed));
    tcase_add_test(tests, the_longest_host_fits_its_label);
    tcase_add_test(tests, a_label_reads_back_as_what_was_parsed);
}
