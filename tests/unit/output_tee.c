/* How the lines and progress bars of several workers share one console. */
#include "tests/support/unit.h"

#include <stdlib.h>

#include "src/output/tee.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"

/* Each write starts with the letter of its worker, which is also the prefix. */
static const struct {
    const char *writes[5];
    const char *console;
} cases[] = {
    {{"Aone\n\ntwo\n"}, "A:one\nA:\nA:two\n"},
    {{"Ao", "Bother\n", "Ane", "A\n"}, "B:other\nA:one\n"},
    {{"Aunfinished", "Btoo"}, "A:unfinished\nB:too\n"},
    {{"A\xff\xc3", "A\xa9\n"}, "A:\xff\xc3\xa9\n"},
    {{"Ados\r\n\r\n"}, "A:dos\r\nA:\r\n"},
    {{"Ados\r", "A\n"}, "A:dos\r\n"},
    {{"Ados\r", "Bother\n", "A\n"}, "A:dos\r\nB:other\n"},
    {{"A1%\r2%\n"}, "A:1%\rA:2%\n"},
    {{"A\r1%", "A\r2", "A%", "A\n"}, "\rA:1%\rA:2%\n"},
    {{"A\r1%", "B\r5%", "A\r2%\n", "B\r6%\n"}, "\rA:1%\rB:5%\nA:2%\n\rB:6%\n"},
    {{"A\rloss", "Bother\n", "A 3\n"}, "\rA:loss\nB:other\nA:loss 3\n"},
    {{"A1%\r"}, "A:1%\r\n"},
};

static atomic_bool warned;
static struct console console;
static struct filter filter;

static void open_console(void)
{
    console.sink = sink_open(".", "console", &warned);
}

static void feed(struct tee *tee, const char *text)
{
    tee_feed(tee, text, strlen(text));
    tee_flush(tee);
}

START_TEST(two_workers_share_a_console)
{
    struct tee *tees[] = {tee_create("A:", &console, &filter),
                          tee_create("B:", &console, &filter)};

    for (const char *const *write = cases[_i].writes; *write; write++)
        feed(tees[**write - 'A'], *write + 1);
    tee_destroy(tees[0]);
    tee_destroy(tees[1]);
    ck_assert_str_eq(scratch_read("console"), cases[_i].console);
}

START_TEST(a_bar_shows_at_once_and_part_of_a_line_does_not)
{
    struct tee *tee = tee_create("A:", &console, &filter);

    feed(tee, "part");
    ck_assert_str_eq(scratch_read("console"), "");
    feed(tee, "\n\r1%");
    ck_assert_str_eq(scratch_read("console"), "A:part\n\rA:1%");
    tee_destroy(tee);
}

START_TEST(only_an_endless_line_is_broken)
{
    struct tee *tee = tee_create("A:", &console, &filter);
    char *longest = xcalloc(TEE_LINE_MAX_BYTES + 1, 1);

    memset(longest, 'x', TEE_LINE_MAX_BYTES);
    feed(tee, longest);
    feed(tee, "\n");
    feed(tee, longest);
    feed(tee, "more\n");
    tee_destroy(tee);

    char *expected = xasprintf("A:%s\nA:%s\nA:more\n", longest, longest);
    ck_assert(strcmp(scratch_read("console"), expected) == 0);
    free(expected);
    free(longest);
}

void unit_add_tests(TCase *tests)
{
    scratch_use(tests);
    tcase_add_checked_fixture(tests, open_console, NULL);
    tcase_add_loop_test(tests, two_workers_share_a_console, 0, COUNT_OF(cases));
    tcase_add_test(tests, a_bar_shows_at_once_and_part_of_a_line_does_not);
    tcase_add_test(tests, only_an_endless_line_is_broken);
}
