/* The fuzz targets. tests/README.md says how to run them. */
#ifndef RANKRUN_TESTS_FUZZ_FUZZ_H
#define RANKRUN_TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

/* A NUL follows the input, which may hold others. */
typedef void fuzz_f(const char *input, size_t size);

fuzz_f fuzz_calls, fuzz_command_line, fuzz_config, fuzz_control, fuzz_hostlist,
    fuzz_pmi, fuzz_store, fuzz_tracker;

/* The part of fuzz_control in which the input plays the coordinator. */
fuzz_f fuzz_member;

struct fuzz_target {
    const char *name; /* also of its folder in corpus/ */
    fuzz_f *run;
};

extern const struct fuzz_target fuzz_targets[];
extern const int fuzz_target_count;

#define REQUIRE(condition)                                             \
    ((condition) ? (void)0                                             \
                 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, \
                            __LINE__, #condition),                     \
                    abort()))

#endif
