/* Plays each target's corpus, with any compiler. */
#include <glob.h>
#include <sys/stat.h>

#include "src/util/xalloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/unit.h"

/* This uses stdio, since fake_system.c has replaced file_read. */
static void replay(fuzz_f *run, const char *path)
{
    FILE *file = fopen(path, "re");
    struct stat status;

    ck_assert(file && fstat(fileno(file), &status) == 0);

    char *input = xcalloc(status.st_size + 1, 1);
    ck_assert_int_eq(fread(input, 1, status.st_size, file), status.st_size);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    run(input, status.st_size);
    free(input);
}

START_TEST(the_corpus_breaks_nothing)
{
    char *pattern = xasprintf("%s/%s/*", CORPUS, fuzz_targets[_i].name);
    glob_t found;

    ck_assert_msg(glob(pattern, 0, NULL, &found) == 0, "no %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        replay(fuzz_targets[_i].run, found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_corpus_breaks_nothing, 0, fuzz_target_count);
}
