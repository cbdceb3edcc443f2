/* Parses values as users type them. Each parser returns false for bad text. */
#ifndef RANKRUN_UTIL_PARSE_H
#define RANKRUN_UTIL_PARSE_H

#include <stdbool.h>
#include <stdint.h>

#define DURATION_MAX_MS (365 * 24 * INT64_C(3600000))

/*
 * Accepts a decimal number within the bounds, and blanks around it. NULL fails.
 */
bool parse_long(const char *text, long min, long max, long *value);
bool parse_int(const char *text, int min, int max, int *value);

/* Accepts 90, 0.5, 500ms, 30s, 10m or 2h. More than a year counts as a year. */
bool parse_duration(const char *text, int64_t *ms);

/* Accepts 1, true, t, yes, y, on and their opposites, in any letter case. */
bool parse_bool(const char *text, bool *value);

/* Accepts a name such as SIGTERM or TERM, in any letter case. */
bool parse_signal(const char *text, int *number);

/* A short text that can be returned by value and used within a printf call. */
struct label {
    char text[32];
};

struct label duration_label(int64_t ms);
struct label signal_label(int number);

/* Rounds a duration down, to 45s, 3m20s or 2h05m. */
struct label age_label(int64_t ms);

#endif
