/* What service.c, which faces the coordinator, shares with workers.c. */
#ifndef RANKRUN_LAUNCHER_SHARDS_STATE_H
#define RANKRUN_LAUNCHER_SHARDS_STATE_H

#include "launcher/services/service.h"
#include "launcher/services/shards/job.h"
#include "launcher/services/shards/progress_bar.h"
#include "src/shards/calls.h"

struct assigned_shard {
    int shard, failures;
    struct assigned_shard *prev, *next;
};

/* The launcher's end of one slot, which is a worker that runs shards. */
struct slot_link {
    struct api_client
        *caller; /* NULL before its first call, and after its last */
    int wants;
    int64_t progress_ms; /* when it was last sent SLOT_PROGRESS */
    struct assigned_shard *assigned;
};

struct launcher_shards {
    const struct service_context *context;
    const struct plan *plan;
    struct shard_job *job;
    struct slot_link *slots;
    int slots_alive;
    int sync_id;
    struct message over_message; /* SHARD_OVER, once that has come */
    struct progress_bar bar;
    struct event *bar_timer;
};

/* These are in service.c. */
void shards_send(const struct launcher_shards *shards,
                 struct shard_message body);
int shards_rank_of(const struct launcher_shards *shards,
                   const struct slot_link *slot);
void shards_send_for_slot(const struct launcher_shards *shards,
                          const struct slot_link *slot, enum shard_op op,
                          int shard);
void shards_fail_run(const struct launcher_shards *shards,
                     const struct slot_link *slot, int exit_code,
                     const char *message, bool node_is_unfit);

/* These are in workers.c. */
void shard_workers_amend(void *state, int worker, struct spawn *spawn);
void slot_send_command(const struct slot_link *slot,
                       struct slot_command command, int shard,
                       const char *item);
int slot_release_shard(struct slot_link *slot, int shard);
void slot_grant_shard(struct launcher_shards *shards, struct slot_link *slot,
                      const struct shard_message *body);
extern const struct call_route shard_workers_calls[];
void shard_workers_on_hang_up(void *state, struct api_client *caller);

#endif
