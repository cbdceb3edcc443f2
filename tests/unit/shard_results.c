/* Publishing on file systems that lack one call or another. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/shards/results.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

static bool lacks_no_replace, lacks_links;

/* Another copy, which publishes after our last check and before our move. */
static const char *competing_path;

/* These two take the place of libc's. */
int renameat2(int from_fd, const char *from, int to_fd, const char *to,
              unsigned flags)
{
    if (competing_path)
        ck_assert_int_eq(rename(competing_path, to), 0);
    errno = EINVAL;
    return lacks_no_replace
               ? -1
               : (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, flags);
}

int link(const char *from, const char *to)
{
    errno = EPERM;
    return lacks_links ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

/* The bits of a test's number choose the file system and the kind of result. */
#define VARIANTS 8

static const char *choose_variant(int variant)
{
    lacks_no_replace = variant & 1;
    lacks_links = variant & 2;
    competing_path = NULL;
    return variant & 4 ? "/inner" : "";
}

static char *write_staged(int shard, const char *inner, const char *text)
{
    char *staging = results_begin_staging("out", shard);
    char *path = xasprintf("%s%s", staging, inner);

    scratch_write(path, text);
    free(path);
    return staging;
}

static void publish(int shard, char *staging)
{
    struct error error = {""};

    ck_assert_msg(results_publish("out", shard, staging, &error) == 0, "%s",
                  error.text);
    results_end_staging(staging);
    free(staging);
}

static void assert_result(const char *inner, const char *text)
{
    char *path = xasprintf("out/7%s", inner);

    ck_assert_str_eq(scratch_read(path), text);
    free(path);
}

START_TEST(a_later_copy_changes_nothing)
{
    const char *inner = choose_variant(_i);
    char *late = write_staged(7, inner, "late");

    publish(7, write_staged(7, inner, "first"));
    publish(7, late);
    assert_result(inner, "first");
    ck_assert_int_eq(rmdir("out/.rankrun-drafts"), 0);
}
END_TEST

START_TEST(a_copy_that_loses_the_race_to_publish_changes_nothing)
{
    const char *inner = choose_variant(_i);
    char *competitor = write_staged(7, inner, "rival");

    competing_path = competitor;
    publish(7, write_staged(7, inner, "ours"));
    assert_result(inner, "rival");
    free(competitor);
}
END_TEST

START_TEST(cleanup_keeps_the_staging_folders_of_unfinished_shards)
{
    const char *inner = choose_variant(0);
    char *stale = write_staged(7, inner, "stale");
    char *living = write_staged(70, inner, "living");

    publish(7, write_staged(7, inner, "whole"));
    results_remove_stale_staging("out");
    ck_assert_int_lt(access(stale, F_OK), 0);
    ck_assert_str_eq(scratch_read(living), "living");
    free(stale);
    free(living);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    scratch_use(tests);
    tcase_add_loop_test(tests, a_later_copy_changes_nothing, 0, VARIANTS);
    tcase_add_loop_test(tests,
                        a_copy_that_loses_the_race_to_publish_changes_nothing,
                        0, VARIANTS);
    tcase_add_test(tests,
                   cleanup_keeps_the_staging_folders_of_unfinished_shards);
}
