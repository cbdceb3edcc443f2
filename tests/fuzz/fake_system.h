/*
 * Replaces the clock, files, the log, MUNGE, threads and outgoing connections,
 * by the linker's --wrap. So no input reaches beyond the process, and none
 * waits.
 */
#ifndef RANKRUN_TESTS_FUZZ_FAKE_SYSTEM_H
#define RANKRUN_TESTS_FUZZ_FAKE_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

struct event_base;

/* Every file holds these bytes from now on. With NULL, there is none. */
void fake_system_set_file(const char *bytes, size_t size);

/* A loop whose clock starts afresh. There is one at a time. */
struct event_base *fake_system_open_loop(void);
void fake_system_close_loop(void);

/* Runs the loop until nothing is ready, and fires the timers of this long. */
void fake_system_pass_time(int64_t ms);

#endif
