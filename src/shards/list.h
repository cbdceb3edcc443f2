/* Reads the list that --shards names: a count, or a file of one item a line. */
#ifndef RANKRUN_SHARDS_LIST_H
#define RANKRUN_SHARDS_LIST_H

#include <stdint.h>

#include "src/util/error.h"
#include "src/wire/shard_message.h"

#define SHARD_ITEM_MAX_BYTES 32768

struct shard_list {
    int count;
    char *items;       /* each ends with a NUL; NULL for a bare count */
    uint32_t *offsets; /* where each item starts in items */
    char name[80];     /* for messages, and equal only for equal lists */
    int padded_items;  /* how many begin or end in white space */
    long first_padded_line;
};

/* Call shard_list_clear afterwards, even if this fails. */
int shard_list_read(struct shard_list *list, const char *source,
                    struct error *error);
void shard_list_clear(struct shard_list *list);

/* Returns the name by which messages refer to the list's file. */
const char *shard_list_label(const char *source);

/* The caller frees the item. Without a file, a shard's item is its index. */
char *shard_list_item(const struct shard_list *list, int shard);

#endif
