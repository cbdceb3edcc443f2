/* What every test program in C includes. */
#ifndef RANKRUN_TESTS_SUPPORT_UNIT_H
#define RANKRUN_TESTS_SUPPORT_UNIT_H

#include <check.h>
#include <string.h>

/* Each test program defines this, and main.c runs what it adds. */
void unit_add_tests(TCase *tests);

#define assert_contains(text, part) \
    ck_assert_msg(strstr((text), (part)), "\"%s\" lacks \"%s\"", (text), (part))

#endif
