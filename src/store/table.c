#include "src/store/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/util/xalloc.h"

#define uthash_malloc(size) xcalloc(1, size)
#include <uthash.h>
#include <utlist.h>

/* The threshold of a plain wait, which any write meets. */
#define ANY_WRITE INT64_MIN

struct queue_item {
    struct blob *content;
    struct queue_item *prev, *next;
};

/* One waiter's interest in one key. */
struct key_watch {
    struct table_entry *entry;
    struct table_waiter *waiter;
    int64_t threshold;             /* the count at which a barrier opens */
    struct key_watch *prev, *next; /* in the entry's list, oldest first */
    struct key_watch *prev_of_waiter, *next_of_waiter;
};

/* An entry exists as long as its key has a value, a queued item or a watch. */
struct table_entry {
    UT_hash_handle hh;
    struct blob *value;
    struct queue_item *queue;
    size_t queue_length;
    struct key_watch *watches;
    char key[];
};

static struct table_entry *find(const struct table *table, struct span key)
{
    struct table_entry *entry;

    HASH_FIND(hh, table->entries, key.bytes, key.length, entry);
    return entry;
}

static struct table_entry *find_or_add(struct table *table, struct span key)
{
    struct table_entry *entry = find(table, key);

    if (!entry) {
        entry = xcalloc(1, sizeof(*entry) + key.length);
        memcpy(entry->key, key.bytes, key.length);
        HASH_ADD_KEYPTR(hh, table->entries, entry->key, key.length, entry);
    }
    return entry;
}

static void drop_if_unused(struct table *table, struct table_entry *entry)
{
    if (entry->value || entry->queue || entry->watches)
        return;
    HASH_DEL(table->entries, entry);
    free(entry);
}

static void watch_add(struct table_entry *entry, struct table_waiter *waiter,
                      int64_t threshold)
{
    struct key_watch *watch = xcalloc(1, sizeof(*watch));

    watch->entry = entry;
    watch->waiter = waiter;
    watch->threshold = threshold;
    DL_APPEND(entry->watches, watch);
    DL_APPEND2(waiter->watches, watch, prev_of_waiter, next_of_waiter);
}

static void watch_remove(struct key_watch *watch)
{
    DL_DELETE(watch->entry->watches, watch);
    DL_DELETE2(watch->waiter->watches, watch, prev_of_waiter, next_of_waiter);
    free(watch);
}

static void watch_satisfy(struct key_watch *watch)
{
    struct table_waiter *waiter = watch->waiter;

    watch_remove(watch);
    if (!waiter->watches)
        waiter->wake(waiter->arg);
}

static void satisfy_up_to(struct table_entry *entry, int64_t threshold)
{
    struct key_watch *watch, *next;

    DL_FOREACH_SAFE (entry->watches, watch, next)
        if (watch->threshold <= threshold)
            watch_satisfy(watch);
}

static void assign(struct table *table, struct table_entry *entry,
                   struct span value)
{
    struct blob *old = entry->value;

    entry->value = blob_create(value);
    table->value_count += !old;
    blob_unref(old);
}

/* Reads the value as PyTorch does, so " +7xy" is 7, and lets the sum wrap. */
static bool increase(struct table *table, struct table_entry *entry,
                     int64_t delta, int64_t *sum)
{
    const char *held = entry->value ? entry->value->bytes : "0";
    char text[sizeof("-9223372036854775808")];
    char *end;

    errno = 0;
    uint64_t number = strtoll(held, &end, 10);
    if (errno || end == held)
        return false;
    *sum = (int64_t)(number + (uint64_t)delta);

    size_t length = snprintf(text, sizeof(text), "%" PRId64, *sum);
    assign(table, entry, (struct span){text, length});
    return true;
}

static struct blob *dequeue(struct table_entry *entry)
{
    struct queue_item *item = entry->queue;
    struct blob *content = item->content;

    DL_DELETE(entry->queue, item);
    entry->queue_length--;
    free(item);
    return content;
}

void table_clear(struct table *table)
{
    struct table_entry *entry = table->entries;

    HASH_CLEAR(hh, table->entries);
    for (struct table_entry *next; entry; entry = next) {
        next = entry->hh.next;
        while (entry->queue)
            blob_unref(dequeue(entry));
        blob_unref(entry->value);
        free(entry);
    }
    table->value_count = 0;
}

struct blob *table_get(const struct table *table, struct span key)
{
    struct table_entry *entry = find(table, key);

    return entry ? entry->value : NULL;
}

bool table_has(const struct table *table, struct span key)
{
    struct table_entry *entry = find(table, key);

    return entry && (entry->value || entry->queue);
}

void table_each_key(const struct table *table, table_key_f visit, void *arg)
{
    for (struct table_entry *entry = table->entries; entry;
         entry = entry->hh.next)
        if (entry->value)
            visit((struct span){entry->key, entry->hh.keylen}, arg);
}

void table_set(struct table *table, struct span key, struct span value)
{
    struct table_entry *entry = find_or_add(table, key);

    assign(table, entry, value);
    satisfy_up_to(entry, ANY_WRITE);
}

void table_append(struct table *table, struct span key, struct span more)
{
    struct table_entry *entry = find_or_add(table, key);

    table->value_count += !entry->value;
    entry->value = blob_append(entry->value, more);
    satisfy_up_to(entry, ANY_WRITE);
}

bool table_delete(struct table *table, struct span key)
{
    struct table_entry *entry = find(table, key);

    if (!entry || !entry->value)
        return false;
    blob_unref(entry->value);
    entry->value = NULL;
    table->value_count--;
    drop_if_unused(table, entry);
    return true;
}

bool table_add(struct table *table, struct span key, int64_t delta,
               int64_t *sum)
{
    struct table_entry *entry = find_or_add(table, key);

    if (!increase(table, entry, delta, sum))
        return false;
    satisfy_up_to(entry, *sum);
    return true;
}

void table_push(struct table *table, struct span key, struct span item)
{
    struct table_entry *entry = find_or_add(table, key);
    struct queue_item *last = xcalloc(1, sizeof(*last));
    struct key_watch *oldest;

    last->content = blob_create(item);
    DL_APPEND(entry->queue, last);
    entry->queue_length++;
    DL_SEARCH_SCALAR(entry->watches, oldest, threshold, ANY_WRITE);
    if (oldest)
        watch_satisfy(oldest);
}

size_t table_queue_length(const struct table *table, struct span key)
{
    struct table_entry *entry = find(table, key);

    return entry ? entry->queue_length : 0;
}

struct blob *table_pop(struct table *table, struct span key)
{
    struct table_entry *entry = find(table, key);

    if (!entry || !entry->queue)
        return NULL;

    struct blob *content = dequeue(entry);
    drop_if_unused(table, entry);
    return content;
}

void table_await(struct table *table, struct span key,
                 struct table_waiter *waiter)
{
    struct table_entry *entry = find_or_add(table, key);

    /* A key named twice is watched once, so that one push is enough. */
    if (!entry->watches || entry->watches->prev->waiter != waiter)
        watch_add(entry, waiter, ANY_WRITE);
}

bool table_arrive(struct table *table, struct span key, int64_t size,
                  struct table_waiter *waiter)
{
    struct table_entry *entry = find_or_add(table, key);
    int64_t arrivals;

    if (!increase(table, entry, 1, &arrivals))
        return false;
    watch_add(entry, waiter, size);
    if (arrivals >= size)
        satisfy_up_to(entry, INT64_MAX);
    return true;
}

void table_cancel(struct table *table, struct table_waiter *waiter)
{
    for (struct key_watch *watch = waiter->watches, *next; watch;
         watch = next) {
        struct table_entry *entry = watch->entry;

        next = watch->next_of_waiter;
        watch_remove(watch);
        drop_if_unused(table, entry);
    }
}
