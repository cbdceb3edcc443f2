/*
 * The store's values and queues, and the clients that wait for them. The table
 * does no I/O.
 */
#ifndef RANKRUN_STORE_TABLE_H
#define RANKRUN_STORE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "src/store/blob.h"

/* A zeroed struct is an empty table. */
struct table {
    struct table_entry *entries;
    size_t value_count;
};

/* Set wake and arg, and zero the rest. wake must not call into the table. */
struct table_waiter {
    void (*wake)(void *arg);
    void *arg;
    struct key_watch *watches; /* NULL unless the client is waiting */
};

typedef void (*table_key_f)(struct span key, void *arg);

/* Cancel every waiter first. */
void table_clear(struct table *table);

/*
 * Returns NULL for a missing key. Call blob_ref to keep the value past the next
 * write.
 */
struct blob *table_get(const struct table *table, struct span key);

/* Whether the key has a value, or a queue that is not empty. */
bool table_has(const struct table *table, struct span key);

void table_each_key(const struct table *table, table_key_f visit, void *arg);
void table_set(struct table *table, struct span key, struct span value);
void table_append(struct table *table, struct span key, struct span more);
bool table_delete(struct table *table, struct span key);

/* Fails, and changes nothing, if the value is not a decimal number. */
bool table_add(struct table *table, struct span key, int64_t delta,
               int64_t *sum);

void table_push(struct table *table, struct span key, struct span item);
size_t table_queue_length(const struct table *table, struct span key);

/* Returns NULL for an empty queue. The caller calls blob_unref on the item. */
struct blob *table_pop(struct table *table, struct span key);

/* Adds a missing key to those that must be written before the waiter wakes. */
void table_await(struct table *table, struct span key,
                 struct table_waiter *waiter);

/*
 * Counts an arrival at a barrier, and wakes the waiter, now or later, once
 * there have been size of them. Fails as table_add does.
 */
bool table_arrive(struct table *table, struct span key, int64_t size,
                  struct table_waiter *waiter);

void table_cancel(struct table *table, struct table_waiter *waiter);

#endif
