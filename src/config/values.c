#include "config/values.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/parse.h"
#include "util/text.h"
#include "util/xalloc.h"

#define ALL_STREAMS (STREAMS_STDOUT | STREAMS_STDERR)
#define KEEP_ALIVE_MAX_ATTEMPTS 1000000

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

/* The others cannot be caught, mark a crash, or belong to job control. */
static bool can_stop_job(int number)
{
    static const int unfit[] = {SIGKILL, SIGSTOP, SIGCHLD, SIGCONT,
                                SIGSEGV, SIGBUS,  SIGFPE,  SIGILL};

    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        if (number == unfit[i])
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

bool checkpoint_signal_parse(const char *text, struct checkpoint_signal *wish)
{
    *wish = (struct checkpoint_signal){0};
    if (!text || !*text)
        return true;

    /* URG is taken: the probe answers it with the worker's stack. */
    const char *at = strchr(text, '@');
    char *name = xstrndup(text, strcspn(text, "@"));
    bool valid = at && parse_signal(name, &wish->signal) &&
                 can_stop_job(wish->signal) && wish->signal != SIGURG &&
                 parse_duration(at + 1, &wish->notice_ms) &&
                 wish->notice_ms > 0;

    free(name);
    return valid;
}

void filters_parse(const char *text, struct strv *filters)
{
    while (text && *text) {
        struct text filter;

        text_open(&filter);
        for (; *text && (*text != ',' || text[1] == ','); text++) {
            fputc(*text, filter.stream);
            text += *text == ',';
        }
        text += *text == ',';
        strv_take(filters, text_close(&filter));
    }
}

static bool parse_conf_entry(const char *key, const char *value,
                             struct rdzv_conf *conf)
{
    int64_t unused;
    const struct {
        const char *key;
        int64_t *ms;
    } durations[] = {
        {"timeout", &conf->timeout_ms},
        {"join_timeout", &conf->join_timeout_ms},
        {"last_call_timeout", &conf->last_call_ms},
        {"keep_alive_interval", &conf->keep_alive_interval_ms},
        {"close_timeout", &unused},
        {"heartbeat_timeout", &unused},
        {"read_timeout", &unused},
    };
    bool is_host;

    for (size_t i = 0; i < COUNT_OF(durations); i++)
        if (text_equal(key, durations[i].key))
            return parse_duration(value, durations[i].ms) &&
                   (*durations[i].ms > 0 ||
                    durations[i].ms == &conf->last_call_ms);
    if (text_equal(key, "keep_alive_max_attempt"))
        return parse_int(value, 1, KEEP_ALIVE_MAX_ATTEMPTS,
                         &conf->keep_alive_attempts);
    if (text_equal(key, "is_host")) {
        if (!parse_bool(value, &is_host))
            return false;
        conf->is_host = is_host;
    }
    if (text_equal(key, "store_type")) {
        conf->wants_file_store = strcasecmp(value, "file") == 0;
        return conf->wants_file_store || strcasecmp(value, "tcp") == 0;
    }
    /* torchrun ignores unknown keys, and scripts rely on it. */
    return *key && *value;
}

bool rdzv_conf_parse(const char *text, struct rdzv_conf *conf)
{
    struct strv entries = split_list(text);
    bool valid = true;

    *conf = (struct rdzv_conf){RDZV_UNSET, RDZV_UNSET, RDZV_UNSET, RDZV_UNSET,
                               RDZV_UNSET, RDZV_UNSET, false};
    for (size_t i = 0; valid && i < entries.count; i++) {
        char *value = entries.items[i];
        char *key = strsep(&value, "=");

        valid =
            value && parse_conf_entry(text_trim(key), text_trim(value), conf);
    }
    strv_clear(&entries);
    return valid;
}
