#include "tests/support/scratch.h"

#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/xalloc.h"

static char root[] = "/tmp/rankrun-unit-XXXXXX";
static char folder[PATH_MAX];

static void make_root(void)
{
    ck_assert_ptr_nonnull(mkdtemp(root));
}

static void remove_root(void)
{
    dir_remove(root);
}

static void enter_folder(void)
{
    char name[] = "XXXXXX";

    ck_assert_int_eq(chdir(root), 0);
    ck_assert_ptr_nonnull(mkdtemp(name));
    ck_assert_int_eq(chdir(name), 0);
    ck_assert_ptr_nonnull(getcwd(folder, sizeof(folder)));
}

void scratch_use(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, make_root, remove_root);
    tcase_add_checked_fixture(tests, enter_folder, NULL);
}

const char *scratch_folder(void)
{
    return folder;
}

void scratch_write(const char *path, const char *text)
{
    char *parent = xstrdup(path);

    ck_assert_int_eq(dir_make(dirname(parent)), 0);
    ck_assert_int_eq(file_replace(path, text, strlen(text)), 0);
    free(parent);
}

const char *scratch_read(const char *path)
{
    static char *text;

    free(text);
    text = file_read(path, SIZE_MAX, NULL);
    ck_assert_msg(text, "cannot read %s", path);
    return text;
}
