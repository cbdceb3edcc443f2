/* A folder that holds the /dev, /proc and /sys of an imaginary machine. */
#ifndef TESTS_DEVICES_RIG_H
#define TESTS_DEVICES_RIG_H

#include "unit.h"
#include "util/macros.h"

extern char *root;

/* Makes each test start with an empty root. */
void rig_attach(TCase *tests);

void put(const char *content, const char *path, ...) PRINTF_LIKE(2);
void take_away(const char *path);

/* Each puts a card at 0000:BUS:00.0, with its device file. */
void put_nvidia(int bus, int minor, const char *uuid);
void put_amd(int bus, int node, int unique_id);
void put_intel(int bus, int minor);

void put_intel_at(const char *address, int minor);

#define ENV(...) ((char *[]){__VA_ARGS__, NULL})

#endif
