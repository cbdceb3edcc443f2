/*
 * Logs the program's own lines on stderr. Each is one line of printable text,
 * whatever the arguments hold. Any thread may log, and none blocks on stderr,
 * because a thread of this module does the writing.
 */
#ifndef RANKRUN_UTIL_LOG_H
#define RANKRUN_UTIL_LOG_H

#include <stdint.h>

#include "src/util/macros.h"
#include "src/util/parse.h"
#include "src/util/strv.h"

enum log_level {
    LOG_QUIET, /* errors and warnings */
    LOG_NORMAL,
    LOG_VERBOSE,
};

void log_setup(const char *program, enum log_level level);

/* A forked child calls this before it logs, since it has no writer thread. */
void log_reset_after_fork(void);

void log_error(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);

/*
 * From now on, log_warning adds to this list and prints nothing, until the next
 * call gives NULL. No other thread may log meanwhile.
 */
void log_collect_warnings(struct strv *list);

/* Returns a text such as " [2026-03-01 14:02:11]", for the end of a line. */
struct label log_time(void);

/* Queues whole lines as they are, without the program's name. */
void log_verbatim(const char *lines);

/* Waits until all is written. Call it before exit or exec. */
void log_flush(int64_t timeout_ms);

#define LOG_EXIT_TIMEOUT_MS 10000

#endif
