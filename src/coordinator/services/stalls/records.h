/*
 * What the members have reported of their ranks' collectives: how far each rank
 * is in each of its groups, and its answer to the last question.
 */
#ifndef RANKRUN_COORDINATOR_STALLS_RECORDS_H
#define RANKRUN_COORDINATOR_STALLS_RECORDS_H

#include <uthash.h>

#include "src/wire/record_message.h"

/* A recorded_call that owns its strings. */
struct kept_call {
    int kind;
    int peer;
    int64_t signature;
    char *text; /* "all_reduce(float32[1]) in backward, at train.py:88" */
    char *location, *caller;
};

/* One rank in one group. */
struct participant {
    int rank;
    struct recorded_group *group;
    int64_t count, unknown_up_to;
    bool has_left;

    bool has_hash;
    int64_t hash;
    struct kept_call call;
    int64_t *lines;
    size_t line_count;

    /*
     * Its hash at the earliest difference so far. Equal ones are on one side.
     */
    bool has_side;
    int64_t side;

    struct participant *next_in_group, *next_of_rank;
};

struct recorded_group {
    char *key, *label;
    int size;
    bool has_hook;
    struct participant *participants; /* in no order */
    int participant_count;

    /* These belong to comparison.c. */
    int64_t agreed;         /* all ranks have the same calls up to this one */
    int64_t checked;        /* all have come this far, and were asked */
    int64_t partly_checked; /* the same of the ranks that are ahead */
    struct group_question question; /* its number is 0 outside a round */
    int asked_member;

    UT_hash_handle hh;
};

struct recorded_rank {
    struct participant *participants;
    struct participant *last_in; /* the group of its last call, or NULL */
    struct kept_call last;
};

struct records {
    int world_size;
    struct recorded_rank *ranks;
    struct recorded_group *groups; /* the oldest first */
    bool has_watchdog;             /* some group has one */
};

#define EACH_GROUP(group, records)                    \
    struct recorded_group *group = (records)->groups; \
    (group);                                          \
    (group) = (group)->hh.next

#define EACH_PARTICIPANT(each, group)                 \
    struct participant *each = (group)->participants; \
    (each);                                           \
    (each) = (each)->next_in_group

struct records *records_create(int world_size);
void records_destroy(struct records *records);

/* Returns whether the rank has moved. Its number must be within the world. */
bool records_add(struct records *records, const struct rank_record *record,
                 bool is_answer);

/* Returns NULL if the rank is not known to be in the group. */
struct participant *records_find(const struct records *records,
                                 const struct recorded_group *group, int rank);

/* Returns the count that all ranks of the group are known to have reached. */
int64_t records_lowest_count(const struct recorded_group *group);

/*
 * Returns the rank in the group of its last call, unless that call is a send or
 * a receive, or the rank has left the group.
 */
const struct participant *records_last_collective(const struct records *records,
                                                  int rank);

/* Returns the peer if the last call is a send or a receive, or NO_RANK. */
int records_last_peer(const struct records *records, int rank);

/* Returns the rank's last call with its number and group, or NULL. */
char *records_describe_last(const struct records *records, int rank);

#endif
