/* Expanding and folding Slurm's lists of nodes, with fixed and random lists. */
#include <stdlib.h>

#include "src/slurm/hostlist.h"
#include "src/util/str.h"
#include "tests/support/seeded_random.h"
#include "tests/support/unit.h"

#define ROUNDS 3000

static const struct {
    const char *list, *names;
    bool is_folded;
} lists[] = {
    {"", "", true},
    {"login", "login", true},
    {"gpu[008-011,020]", "gpu008 gpu009 gpu010 gpu011 gpu020", true},
    {"n[9-11],big-a[1-2],n7", "n9 n10 n11 big-a1 big-a2 n7", true},
    {"n[099-100,7,07]", "n099 n100 n7 n07", true},
    {"r[1-2]n[1,3]", "r1n1 r1n3 r2n1 r2n3", false},
    {"n[1-2]-ib", "n1-ib n2-ib", false},
};

static void assert_expands_to(const char *list, const char *expected)
{
    struct strv names = {0};

    ck_assert_msg(hostlist_expand(list, &names), "%s is refused", list);

    char *joined = strv_join(&names, " ");
    ck_assert_str_eq(joined, expected);
    free(joined);
    strv_clear(&names);
}

static void assert_folds_to(const char *words, const char *expected)
{
    struct strv names = {0};

    strv_split(&names, words, " ");

    char *folded = hostlist_fold(&names);
    ck_assert_str_eq(folded, expected);
    free(folded);
    strv_clear(&names);
}

START_TEST(slurms_notation_is_read_and_written)
{
    assert_expands_to(lists[_i].list, lists[_i].names);
    if (lists[_i].is_folded)
        assert_folds_to(lists[_i].names, lists[_i].list);
}
END_TEST

START_TEST(plain_numbers_fold_without_brackets)
{
    assert_folds_to("0 1 2 3 7", "0-3,7");
}
END_TEST

static const char *const malformed[] = {
    "n[",          "n]",
    "n[]",         "n[1",
    "n[1,]",       "n[-1]",
    "n[2-1]",      "n[1-2-3]",
    "n[a]",        "n[[1]]",
    "a,,b",        "n[99999999999999999999]",
    "n[0-100000]", "a[0-999]b[0-999]c[0-999]"};

START_TEST(a_malformed_or_overlong_list_is_refused)
{
    struct strv names = {0};

    ck_assert_msg(!hostlist_expand(malformed[_i], &names), "%s", malformed[_i]);
    strv_clear(&names);
}
END_TEST

static void add_run_of_names(struct strv *names)
{
    static const char *const stems[] = {"n", "gpu-", "r1n", "10.0.0."};
    static const long starts[] = {0, 8, 98, 999999998, 20240101120000};
    const char *stem = SEEDED_PICK(stems);
    const char *tail = seeded_one_in(8) ? "-ib" : "";
    int width = seeded_between(0, 3);
    long number = SEEDED_PICK(starts);

    for (int count = seeded_between(1, 5); count > 0; count--) {
        strv_pushf(names, "%s%0*ld%s", stem, width, number, tail);
        number += seeded_one_in(4) ? seeded_between(0, 3) : 1;
    }
}

START_TEST(expanding_undoes_folding)
{
    seeded_seed(0);
    for (int round = 0; round < ROUNDS; round++) {
        struct strv names = {0};

        for (int runs = seeded_between(1, 4); runs > 0; runs--)
            add_run_of_names(&names);

        char *folded = hostlist_fold(&names);
        char *joined = strv_join(&names, " ");
        assert_expands_to(folded, joined);
        free(joined);
        free(folded);
        strv_clear(&names);
    }
}
END_TEST

/* Writes a bracket, and notes each number that it stands for. */
static void draw_bracket(FILE *list, struct strv *numbers)
{
    for (int ranges = seeded_between(1, 3); ranges > 0; ranges--) {
        int width = seeded_between(1, 3), first = seeded_between(0, 110);
        int last = first + seeded_between(0, 3);

        fprintf(list, "%c%0*d", numbers->count ? ',' : '[', width, first);
        if (last > first)
            fprintf(list, "-%0*d", width, last);
        for (int i = first; i <= last; i++)
            strv_pushf(numbers, "%0*d", width, i);
    }
    fputc(']', list);
}

/* The model: a pattern is the product of its parts, the last one fastest. */
static void draw_pattern(FILE *list, struct strv *names)
{
    static const char *const texts[] = {"n", "gpu-", "r1", ".ib"};
    struct strv stems = {0};

    strv_push(&stems, "");
    for (int parts = seeded_between(1, 4), part = 0; part < parts; part++) {
        struct strv endings = {0}, longer = {0};

        if (part % 2)
            draw_bracket(list, &endings);
        else
            fputs(strv_push(&endings, SEEDED_PICK(texts)), list);
        for (size_t i = 0; i < stems.count; i++)
            for (size_t j = 0; j < endings.count; j++)
                strv_pushf(&longer, "%s%s", stems.items[i], endings.items[j]);
        strv_clear(&endings);
        strv_clear(&stems);
        stems = longer;
    }
    strv_extend(names, stems.items);
    strv_clear(&stems);
}

START_TEST(a_random_list_expands_as_the_model_says)
{
    seeded_seed(0);
    for (int round = 0; round < ROUNDS / 10; round++) {
        struct strv names = {0};
        struct strbuf list;

        strbuf_open(&list);
        for (int patterns = seeded_between(1, 3); patterns > 0; patterns--) {
            draw_pattern(list.stream, &names);
            fputs(patterns > 1 ? "," : "", list.stream);
        }

        char *joined = strv_join(&names, " ");
        assert_expands_to(strbuf_close(&list), joined);
        free(joined);
        free(list.bytes);
        strv_clear(&names);
    }
}
END_TEST

START_TEST(no_mutated_list_leaves_notation_in_a_name)
{
    static const char *const words[] = {"[", "]", ",", "-", "0", "[1-3]"};

    seeded_seed(0);
    for (int round = 0; round < ROUNDS; round++) {
        char *list =
            seeded_mutate("a[08-11,2],r[1-2]n[3],b", words, COUNT_OF(words));
        struct strv names = {0};
        bool clean = true;

        if (hostlist_expand(list, &names))
            for (size_t i = 0; i < names.count; i++)
                clean &= *names.items[i] && !strpbrk(names.items[i], "[],");
        ck_assert_msg(clean, "%s", list);
        strv_clear(&names);
        free(list);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, slurms_notation_is_read_and_written, 0,
                        COUNT_OF(lists));
    tcase_add_test(tests, plain_numbers_fold_without_brackets);
    tcase_add_loop_test(tests, a_malformed_or_overlong_list_is_refused, 0,
                        COUNT_OF(malformed));
    tcase_add_test(tests, expanding_undoes_folding);
    tcase_add_test(tests, a_random_list_expands_as_the_model_says);
    tcase_add_test(tests, no_mutated_list_leaves_notation_in_a_name);
}
