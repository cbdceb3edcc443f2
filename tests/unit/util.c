/* The parsers and the string and file helpers of src/util. */
#include "tests/support/unit.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

static void assert_result(char *result, const char *expected)
{
    ck_assert_str_eq(result, expected);
    free(result);
}

START_TEST(durations_parse_and_print)
{
    static const struct {
        const char *text;
        int64_t ms;
        const char *label;
    } good[] = {
        {"90", 90000, "90s"},         {"500ms", 500, "500ms"},
        {"0.1", 100, "100ms"},        {"10m", 600000, "10m"},
        {"2H", 7200000, "2h"},        {"0", 0, "0s"},
        {"1e-5", 1, "1ms"},           {"999999999", 31536000000, "8760h"},
        {"inf", 31536000000, "8760h"}};
    static const char *const bad[] = {"", "s", "-1", "4x", "nan"};
    int64_t ms;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        ck_assert(parse_duration(good[i].text, &ms));
        ck_assert_int_eq(ms, good[i].ms);
        struct label label = duration_label(ms);
        ck_assert_str_eq(label.text, good[i].label);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!parse_duration(bad[i], &ms), "took %s", bad[i]);
}

START_TEST(numbers_are_whole_and_bounded)
{
    static const char *const bad[] = {
        NULL, "", "0", "11", "4x", "1.0", "0x4", "99999999999999999999"};
    int value;

    ck_assert(parse_int(" 08\r", 1, 10, &value));
    ck_assert_int_eq(value, 8);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert(!parse_int(bad[i], 1, 10, &value));
    ck_assert(parse_signal("usr1", &value));
    ck_assert_int_eq(value, SIGUSR1);
    ck_assert(!parse_signal("SIG", &value));
}

START_TEST(invalid_utf8_is_escaped)
{
    assert_result(str_printable("caf\xc3\xa9\x1b[2J\n"),
                  "caf\xc3\xa9\\x1b[2J\\x0a");
    assert_result(str_printable("\xc2\x9b"), "\\xc2\\x9b");
    assert_result(str_utf8("a\n\xff\xe2\x82"), "a\n\\xff\\xe2\\x82");
    assert_result(str_utf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");
    assert_result(str_shell_quote("it's $x"), "'it'\\''s $x'");
}

START_TEST(macros_expand_as_in_python)
{
    char *values[] = {"local_rank=3", NULL};

    assert_result(str_expand("${local_rank}x $local_rank. $$ $$$$", values),
                  "3x 3. $ $$");
    assert_result(str_expand("${rank} $local_rankx ${local_rank $", values),
                  "${rank} $local_rankx ${local_rank $");
}

START_TEST(variables_are_replaced_whole)
{
    struct strv env = {0};

    strv_split(&env, "A=1, AB=2,,A=3", ",");
    env_set(&env, "A", "%d", 4);
    assert_result(strv_join(&env, " "), "AB=2 A=4");
    ck_assert_ptr_null(env_get(env.items, "B"));
    strv_clear(&env);
}

START_TEST(files_round_trip_within_a_limit)
{
    char root[] = "/tmp/rankrun-unit-XXXXXX";

    ck_assert_ptr_nonnull(mkdtemp(root));
    char *folder = xasprintf("%s/a/b", root);
    char *path = xasprintf("%s/file", folder);
    ck_assert_int_eq(dir_make(folder), 0);
    ck_assert_int_eq(file_replace(path, "hello", 5), 0);
    assert_result(file_read(path, 5, NULL), "hello");
    ck_assert_ptr_null(file_read(path, 4, NULL));
    ck_assert_int_eq(errno, EFBIG);
    ck_assert_int_eq(dir_remove(root), 0);
    ck_assert_ptr_null(file_read(path, 5, NULL));
    free(path);
    free(folder);
}

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, durations_parse_and_print);
    tcase_add_test(tests, numbers_are_whole_and_bounded);
    tcase_add_test(tests, invalid_utf8_is_escaped);
    tcase_add_test(tests, macros_expand_as_in_python);
    tcase_add_test(tests, variables_are_replaced_whole);
    tcase_add_test(tests, files_round_trip_within_a_limit);
}
