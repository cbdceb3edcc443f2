/* Runs each test in an empty working directory, removed even if it fails. */
#ifndef RANKRUN_TESTS_SUPPORT_SCRATCH_H
#define RANKRUN_TESTS_SUPPORT_SCRATCH_H

#include <check.h>

void scratch_use(TCase *tests);

/* The working directory's absolute path. */
const char *scratch_folder(void);

/* Makes the file's folder too. */
void scratch_write(const char *path, const char *text);

/* The result lasts until the next call. */
const char *scratch_read(const char *path);

#endif
