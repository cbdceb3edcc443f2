#include "src/util/parse.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/util/macros.h"

#define BLANKS " \t\r\n"

static const struct {
    const char *suffix;
    int64_t ms;
} units[] = {{"h", 3600000}, {"m", 60000}, {"s", 1000}, {"", 1000}, {"ms", 1}};

/* sigabbrev_np would do, but clusters run glibc from before 2.32. */
#define NAMED(name) [SIG##name] = #name
static const char *const signal_names[] = {
    NAMED(HUP),  NAMED(INT),  NAMED(QUIT), NAMED(ILL),   NAMED(TRAP),
    NAMED(ABRT), NAMED(BUS),  NAMED(FPE),  NAMED(KILL),  NAMED(USR1),
    NAMED(SEGV), NAMED(USR2), NAMED(PIPE), NAMED(ALRM),  NAMED(TERM),
    NAMED(CHLD), NAMED(CONT), NAMED(STOP), NAMED(TSTP),  NAMED(TTIN),
    NAMED(TTOU), NAMED(URG),  NAMED(XCPU), NAMED(XFSZ),  NAMED(VTALRM),
    NAMED(PROF), NAMED(IO),   NAMED(PWR),  NAMED(WINCH), NAMED(SYS),
};

bool parse_long(const char *text, long min, long max, long *value)
{
    char *end;

    if (!text)
        return false;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno || end == text || end[strspn(end, BLANKS)] || number < min ||
        number > max)
        return false;
    *value = number;
    return true;
}

bool parse_int(const char *text, int min, int max, int *value)
{
    long number;

    if (!parse_long(text, min, max, &number))
        return false;
    *value = (int)number;
    return true;
}

bool parse_duration(const char *text, int64_t *ms)
{
    char *suffix;
    double amount = strtod(text, &suffix);

    /* The comparison is negated so that NaN fails too. */
    if (suffix == text || !(amount >= 0))
        return false;
    suffix += strspn(suffix, BLANKS);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double total = amount * (double)units[i].ms;

        if (strcasecmp(suffix, units[i].suffix) == 0) {
            /* Round up, so that only zero gives zero. */
            *ms = (int64_t)(MIN(total, (double)DURATION_MAX_MS) + 0.999);
            return true;
        }
    }
    return false;
}

bool parse_bool(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "false", "true",
                                        "f", "t", "no",    "yes",
                                        "n", "y", "off",   "on"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool parse_signal(const char *text, int *number)
{
    if (strncasecmp(text, "SIG", 3) == 0)
        text += 3;
    for (int i = 0; i < (int)COUNT_OF(signal_names); i++) {
        if (signal_names[i] && strcasecmp(text, signal_names[i]) == 0) {
            *number = i;
            return true;
        }
    }
    return false;
}

struct label duration_label(int64_t ms)
{
    struct label label;
    size_t i = 0;

    while (ms % units[i].ms != 0 || (ms == 0 && units[i].ms > 1000))
        i++;
    snprintf(label.text, sizeof(label.text), "%" PRId64 "%s", ms / units[i].ms,
             units[i].suffix);
    return label;
}

struct label signal_label(int number)
{
    struct label label;

    if (number > 0 && number < (int)COUNT_OF(signal_names) &&
        signal_names[number])
        snprintf(label.text, sizeof(label.text), "SIG%s", signal_names[number]);
    else
        snprintf(label.text, sizeof(label.text), "signal %d", number);
    return label;
}

struct label age_label(int64_t ms)
{
    int64_t seconds = ms / 1000, minutes = seconds / 60;
    struct label label;

    if (minutes >= 60)
        snprintf(label.text, sizeof(label.text), "%" PRId64 "h%02dm",
                 minutes / 60, (int)(minutes % 60));
    else if (minutes > 0)
        snprintf(label.text, sizeof(label.text), "%dm%02ds", (int)minutes,
                 (int)(seconds % 60));
    else
        snprintf(label.text, sizeof(label.text), "%ds", (int)seconds);
    return label;
}
