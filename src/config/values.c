#include "src/config/values.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define ALL_STREAMS (STREAMS_STDOUT | STREAMS_STDERR)
#define KEEP_ALIVE_MAX_ATTEMPTS 1000000

const char *const rdzv_key_names[RDZV_KEY_COUNT] = {
    [RDZV_TIMEOUT] = "timeout",
    [RDZV_JOIN_TIMEOUT] = "join_timeout",
    [RDZV_LAST_CALL_TIMEOUT] = "last_call_timeout",
    [RDZV_KEEP_ALIVE_INTERVAL] = "keep_alive_interval",
    [RDZV_KEEP_ALIVE_MAX_ATTEMPT] = "keep_alive_max_attempt",
    [RDZV_IS_HOST] = "is_host",
    [RDZV_STORE_TYPE] = "store_type",
    [RDZV_CLOSE_TIMEOUT] = "close_timeout",
    [RDZV_HEARTBEAT_TIMEOUT] = "heartbeat_timeout",
    [RDZV_READ_TIMEOUT] = "read_timeout",
};

static struct strv split_list(const char *text)
{
    struct strv items = {0};

    strv_split(&items, text ? text : "", ",");
    return items;
}

bool streams_parse(const char *text, int local_rank, int *streams)
{
    *streams = 0;
    if (parse_int(text, 0, ALL_STREAMS, streams))
        return true;

    struct strv pairs = split_list(text);
    bool valid = true;
    for (size_t i = 0; valid && i < pairs.count; i++) {
        char *value = pairs.items[i];
        int rank, bits;

        valid = parse_int(strsep(&value, ":"), 0, INT_MAX, &rank) &&
                parse_int(value, 0, ALL_STREAMS, &bits);
        if (valid && rank == local_rank)
            *streams = bits;
    }
    strv_clear(&pairs);
    return valid;
}

bool ranks_parse(const char *text, int local_rank, bool *listed)
{
    struct strv ranks = split_list(text);
    bool valid = true;

    *listed = ranks.count == 0;
    for (size_t i = 0; valid && i < ranks.count; i++) {
        int rank;

        valid = parse_int(ranks.items[i], 0, INT_MAX, &rank);
        *listed |= valid && rank == local_rank;
    }
    strv_clear(&ranks);
    return valid;
}

/*
 * The signals listed here cannot be caught, mark a crash, or belong to job
 * control.
 */
static bool can_stop_job(int number)
{
    static const int unsupported[] = {SIGKILL, SIGSTOP, SIGCHLD, SIGCONT,
                                      SIGSEGV, SIGBUS,  SIGFPE,  SIGILL};

    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (number == unsupported[i])
            return false;
    return true;
}

bool signals_parse(const char *text, sigset_t *signals)
{
    struct strv names = split_list(text);
    bool valid = true;

    sigemptyset(signals);
    for (size_t i = 0; valid && i < names.count; i++) {
        int number;

        valid = parse_signal(names.items[i], &number) && can_stop_job(number);
        if (valid)
            sigaddset(signals, number);
    }
    strv_clear(&names);
    return valid;
}

bool checkpoint_signal_parse(const char *text,
                             struct checkpoint_signal *checkpoint)
{
    *checkpoint = (struct checkpoint_signal){0};
    if (!text || !*text)
        return true;

    /* URG is taken: the probe answers it with the worker's stack. */
    const char *at = strchr(text, '@');
    char *name = xstrndup(text, strcspn(text, "@"));
    bool valid = at && parse_signal(name, &checkpoint->signal) &&
                 can_stop_job(checkpoint->signal) &&
                 checkpoint->signal != SIGURG &&
                 parse_duration(at + 1, &checkpoint->notice_ms) &&
                 checkpoint->notice_ms > 0;

    free(name);
    return valid;
}

void filters_parse(const char *text, struct strv *filters)
{
    while (text && *text) {
        struct strbuf filter;

        strbuf_open(&filter);
        for (; *text && (*text != ',' || text[1] == ','); text++) {
            fputc(*text, filter.stream);
            text += *text == ',';
        }
        text += *text == ',';
        strv_take(filters, strbuf_close(&filter));
    }
}

static bool parse_timeout(const char *value, int64_t least_ms, int64_t *ms)
{
    int64_t parsed_ms;

    if (!parse_duration(value, &parsed_ms) || parsed_ms < least_ms)
        return false;
    *ms = parsed_ms;
    return true;
}

/* Leaves conf as it is if the value is bad. */
static bool parse_conf_value(enum rdzv_key key, const char *value,
                             struct rdzv_conf *conf)
{
    int64_t unused_ms;
    int attempts;
    bool is_host;

    switch (key) {
    case RDZV_TIMEOUT:
        return parse_timeout(value, 1, &conf->timeout_ms);
    case RDZV_JOIN_TIMEOUT:
        return parse_timeout(value, 1, &conf->join_timeout_ms);
    case RDZV_LAST_CALL_TIMEOUT:
        return parse_timeout(value, 0, &conf->last_call_ms);
    case RDZV_KEEP_ALIVE_INTERVAL:
        return parse_timeout(value, 1, &conf->keep_alive_interval_ms);
    case RDZV_KEEP_ALIVE_MAX_ATTEMPT:
        if (!parse_int(value, 1, KEEP_ALIVE_MAX_ATTEMPTS, &attempts))
            return false;
        conf->keep_alive_attempts = attempts;
        return true;
    case RDZV_IS_HOST:
        if (!parse_bool(value, &is_host))
            return false;
        conf->is_host = is_host;
        return true;
    case RDZV_STORE_TYPE:
        conf->wants_file_store = strcasecmp(value, "file") == 0;
        return conf->wants_file_store || strcasecmp(value, "tcp") == 0;
    default:
        return parse_timeout(value, 1, &unused_ms);
    }
}

bool rdzv_conf_parse(const char *text, struct rdzv_conf *conf,
                     rdzv_bad_value_f bad_value, void *arg)
{
    struct strv entries = split_list(text);
    const char *values[RDZV_KEY_COUNT] = {0};
    bool valid = true;

    *conf = (struct rdzv_conf){RDZV_UNSET, RDZV_UNSET, RDZV_UNSET, RDZV_UNSET,
                               RDZV_UNSET, RDZV_UNSET, false};
    /* As under torchrun, unknown keys are ignored and the last repeat wins. */
    for (size_t i = 0; valid && i < entries.count; i++) {
        char *rest = entries.items[i];
        const char *name = str_trim(strsep(&rest, "="));
        const char *value = rest ? str_trim(rest) : "";

        valid = *name && *value;
        for (enum rdzv_key key = 0; key < RDZV_KEY_COUNT; key++)
            if (streq(name, rdzv_key_names[key]))
                values[key] = value;
    }
    for (enum rdzv_key key = 0; valid && key < RDZV_KEY_COUNT; key++)
        if (values[key] && !parse_conf_value(key, values[key], conf) &&
            bad_value)
            valid = bad_value(key, values[key], arg);
    strv_clear(&entries);
    return valid;
}
