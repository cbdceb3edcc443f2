/* The fuzz targets by name, for libfuzzer.c and replay.c. */
#include "src/util/macros.h"
#include "tests/fuzz/fuzz.h"

const struct fuzz_target fuzz_targets[] = {
    {"calls", fuzz_calls},       {"command_line", fuzz_command_line},
    {"config", fuzz_config},     {"control", fuzz_control},
    {"hostlist", fuzz_hostlist}, {"pmi", fuzz_pmi},
    {"store", fuzz_store},       {"tracker", fuzz_tracker},
};

const int fuzz_target_count = COUNT_OF(fuzz_targets);
