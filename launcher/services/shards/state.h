/* What service.c, which faces the coordinator, shares with slots.c. */
#ifndef RANKRUN_LAUNCHER_SHARDS_STATE_H
#define RANKRUN_LAUNCHER_SHARDS_STATE_H

#include "launcher/services/service.h"
#include "launcher/services/shards/job.h"
#include "launcher/services/shards/progress_bar.h"
#include "src/shards/calls.h"

struct held {
    int shard, failures;
    struct held *prev, *next;
};

struct slot_line {
    struct caller *caller; /* NULL before its first call, and after its last */
    int wants;
    int64_t progress_ms; /* when it was last told of any */
    struct held *held;
};

struct shards {
    const struct service_context *context;
    const struct plan *plan;
    struct shard_job *job;
    struct slot_line *slots;
    int living_slots;
    int sync_id;
    struct message ending; /* SHARD_OVER, once that has come */
    struct bar bar;
    struct event *bar_due;
};

/* service.c */
void shards_say(const struct shards *shards, struct shard_message body);
int shards_rank_of(const struct shards *shards, const struct slot_line *slot);
void shards_say_of(const struct shards *shards, const struct slot_line *slot,
                   enum shard_op op, int shard);
void shards_fail_run(const struct shards *shards, const struct slot_line *slot,
                     int exit_code, const char *message);

/* slots.c */
void slots_amend_worker(void *state, int worker, struct spawn *spawn);
void slots_order(const struct slot_line *slot, struct slot_order order,
                 int shard, const char *item);
int slots_release(struct slot_line *slot, int shard);
void slots_grant(struct shards *shards, struct slot_line *slot,
                 const struct shard_message *body);
extern const struct call_route slots_calls[];
void slots_hung_up(void *state, struct caller *caller);

#endif
