/* The main function of every Check program. See unit.h. */
#include "tests/support/unit.h"

#include <stdlib.h>

#define TIMEOUT_SECS 60

int main(int argc, char **argv)
{
    Suite *suite = suite_create(argv[0]);
    TCase *tests = tcase_create("unit");

    tcase_set_timeout(tests, TIMEOUT_SECS);
    unit_add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
