/* The small languages of torchrun's flags. Each parser fails on bad text. */
#ifndef CONFIG_VALUES_H
#define CONFIG_VALUES_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/strv.h"

/* Every parser takes NULL or "" for a flag that was not given. */

enum {
    STREAMS_STDOUT = 1,
    STREAMS_STDERR = 2
};

/* One local rank's STREAMS_* bits, from 3 or from 0:1,1:2. */
bool streams_parse(const char *text, int local_rank, int *streams);

/* Whether a list such as 0,2 has the rank. An empty list has every rank. */
bool ranks_parse(const char *text, int local_rank, bool *listed);

bool signals_parse(const char *text, sigset_t *signals);

struct checkpoint_signal {
    int signal; /* 0 for none */
    int64_t notice_ms;
};

/* As in USR1@5m. */
bool checkpoint_signal_parse(const char *text, struct checkpoint_signal *wish);

/* Splits at commas; two in a row stand for a literal one. */
void filters_parse(const char *text, struct strv *filters);

/* Numbers are RDZV_UNSET where the key is missing. */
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

bool rdzv_conf_parse(const char *text, struct rdzv_conf *conf);

#endif
