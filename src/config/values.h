/*
 * Parses the values of flags that have a syntax of their own. Each parser fails
 * on bad text.
 */
#ifndef RANKRUN_CONFIG_VALUES_H
#define RANKRUN_CONFIG_VALUES_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/util/strv.h"

/* Every parser takes NULL or "" for a flag that was not given. */

enum {
    STREAMS_STDOUT = 1,
    STREAMS_STDERR = 2
};

/* Gets one local rank's STREAMS_* bits, from a text such as 3 or 0:1,1:2. */
bool streams_parse(const char *text, int local_rank, int *streams);

/* Whether a list such as 0,2 has the rank. An empty list has every rank. */
bool ranks_parse(const char *text, int local_rank, bool *listed);

bool signals_parse(const char *text, sigset_t *signals);

struct checkpoint_signal {
    int signal; /* 0 for none */
    int64_t notice_ms;
};

/* Parses a text such as USR1@5m. */
bool checkpoint_signal_parse(const char *text,
                             struct checkpoint_signal *checkpoint);

/* Splits at commas; two in a row stand for a literal one. */
void filters_parse(const char *text, struct strv *filters);

/* torchrun reads the first under static, and the others under c10d. */
enum rdzv_key {
    RDZV_TIMEOUT,
    RDZV_JOIN_TIMEOUT,
    RDZV_LAST_CALL_TIMEOUT,
    RDZV_KEEP_ALIVE_INTERVAL,
    RDZV_KEEP_ALIVE_MAX_ATTEMPT,
    RDZV_IS_HOST,
    RDZV_STORE_TYPE,
    RDZV_CLOSE_TIMEOUT,
    RDZV_HEARTBEAT_TIMEOUT,
    RDZV_READ_TIMEOUT,
    RDZV_KEY_COUNT,
};

extern const char *const rdzv_key_names[RDZV_KEY_COUNT];

/* Numbers are RDZV_UNSET where the key is missing or its value is bad. */
struct rdzv_conf {
    int64_t timeout_ms;
    int64_t join_timeout_ms;
    int64_t last_call_ms;
    int64_t keep_alive_interval_ms;
    int keep_alive_attempts;
    int is_host;
    bool wants_file_store;
};

#define RDZV_UNSET (-1)

/* Returns whether to go on without that value. */
typedef bool (*rdzv_bad_value_f)(enum rdzv_key key, const char *value,
                                 void *arg);

/*
 * Fails if the text is not KEY=VALUE,... Whether a bad value matters depends on
 * the backend, so bad_value decides that. If it is NULL, none matters.
 */
bool rdzv_conf_parse(const char *text, struct rdzv_conf *conf,
                     rdzv_bad_value_f bad_value, void *arg);

#endif
