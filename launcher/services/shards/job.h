/*
 * What a launcher knows of its --shards. There is one such job in the process,
 * and it lasts through all attempts.
 */
#ifndef RANKRUN_LAUNCHER_SHARDS_JOB_H
#define RANKRUN_LAUNCHER_SHARDS_JOB_H

#include "src/config/plan.h"
#include "src/shards/list.h"

struct shard_job {
    struct shard_list list;
    char *folder;       /* absolute; NULL without --shard-dir */
    char *folder_stamp; /* see results_folder_id */
    uint8_t *finished;  /* a bit for each shard that we found or ran */
    bool has_old_results;
    bool reported_old_results;
    bool warned_of_lock, warned_of_leftover;
};

/* Checks the flags, reads the list and opens the folder. It blocks. */
int shard_job_open(const struct plan *plan, struct error *error);

/* Returns NULL without --shards. */
struct shard_job *shard_job_get(void);

void shard_job_note_finished(struct shard_job *job, int shard);

static inline size_t shard_job_bitmap_bytes(const struct shard_job *job)
{
    return ((size_t)job->list.count + 7) / 8;
}

#endif
