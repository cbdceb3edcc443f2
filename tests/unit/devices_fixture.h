/* A folder that holds the /dev, /proc and /sys of an imaginary machine. */
#ifndef RANKRUN_TESTS_UNIT_DEVICES_FIXTURE_H
#define RANKRUN_TESTS_UNIT_DEVICES_FIXTURE_H

#include "src/util/macros.h"
#include "tests/support/unit.h"

extern char *root;

/* Makes each test start with an empty root. */
void fixture_attach(TCase *tests);

void put(const char *content, const char *path, ...) PRINTF_LIKE(2);
void remove_path(const char *path);

/* Each puts a card at 0000:BUS:00.0, with its device file. */
void put_nvidia(int bus, int minor, const char *uuid);
void put_amd(int bus, int node, int unique_id);
void put_intel(int bus, int minor);

void put_intel_at(const char *address, int minor);

#define ENV(...) ((char *[]){__VA_ARGS__, NULL})

#endif
