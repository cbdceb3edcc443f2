/*
 * Reads the memory in which one worker's probe records its collectives. We own
 * that memory, so the record outlives a worker that aborts.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_COLLECTIVE_RECORD_H
#define RANKRUN_LAUNCHER_STALLS_COLLECTIVE_RECORD_H

#include "src/wire/record_message.h"

struct collective_record;

/*
 * A wrapper script may run several programs in turn, and `program` keeps their
 * groups apart. Returns NULL if there is no descriptor for the memory.
 */
struct collective_record *collective_record_create(int rank, int program);
void collective_record_destroy(struct collective_record *record); /* or NULL */

int collective_record_fd(const struct collective_record *record);

/*
 * Reads the counts and the last call anew. The functions below use what was
 * read last. has_finished says that the worker has exited 0.
 */
void collective_record_refresh(struct collective_record *record,
                               bool has_finished);

int collective_record_group_count(const struct collective_record *record);
const char *collective_record_group_key(const struct collective_record *record,
                                        int group);

/* Whether the group's state has changed since it was last described. */
bool collective_record_has_news(const struct collective_record *record,
                                int group);

/* The result's strings are the record's, or are added to `texts`. */
struct rank_record collective_record_describe(struct collective_record *record,
                                              int group, struct strv *texts);

/*
 * Adds the answer to a question. If the call is wanted, `lines` has room for
 * RECENT_LINES numbers, and otherwise it is NULL.
 */
void collective_record_answer(const struct collective_record *record, int group,
                              const struct group_question *question,
                              int64_t *lines, struct rank_record *answer,
                              struct strv *texts);

#endif
