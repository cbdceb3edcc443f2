/* The bar's text, at paces that no test could wait for. */
#include <stdio.h>

#include "launcher/services/shards/progress_bar.h"
#include "src/util/macros.h"
#include "tests/support/unit.h"

/* Each bar starts with 10 of 100 shards done by an earlier run. */
static const struct {
    int done, failed;
    int64_t after_ms;
    const char *text;
} paces[] = {
    {10, 0, 5000, "[##..................] 10/100 shards"},
    {50, 0, 10000, "[##########..........] 50/100 shards, 4.0/s, 13s left"},
    {17, 3, 65000,
     "[####................] 17/100 shards, 3 failed, 9.2/min, 8m40s left"},
    {12, 0, 300000, "[##..................] 12/100 shards, 24.0/h, 3h40m left"},
    {100, 0, 90000, "[####################] 100/100 shards, 1.0/s"},
};

START_TEST(the_rate_and_the_time_left_have_fitting_units)
{
    struct progress_bar bar = {0};

    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    progress_bar_draw(&bar, (struct shard_counts){100, 10, 0}, 0);
    progress_bar_draw(
        &bar, (struct shard_counts){100, paces[_i].done, paces[_i].failed},
        paces[_i].after_ms);
    ck_assert_str_eq(strchr(bar.shown, '['), paces[_i].text);
    progress_bar_end(&bar);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_rate_and_the_time_left_have_fitting_units, 0,
                        COUNT_OF(paces));
}
