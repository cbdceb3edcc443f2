/* What the load generators share. */
#ifndef RANKRUN_TESTS_BENCH_LOAD_H
#define RANKRUN_TESTS_BENCH_LOAD_H

#include <stdnoreturn.h>

#include "src/net/address.h"
#include "src/util/macros.h"

#define RANKS_PER_NODE 8

/* More would overflow the server's listen queue, and time TCP's retries. */
#define CALLS_AT_ONCE 1024

/* Node N has the Nth IPv4 address after the server's. */
struct load {
    union address server;
    int count;
};

/* Reads ADDRESS PORT COUNT, and raises the limit on descriptors. */
struct load load_from_arguments(char **argv);

struct address_label load_node_address(const struct load *load, int node);

/* A connected, non-blocking socket of that node's, or -1 and errno. */
int load_connect(const struct load *load, int node);

noreturn void load_fail(const char *format, ...) PRINTF_LIKE(1);

#endif
