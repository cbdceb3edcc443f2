/*
 * The arrays in messages. Like its strings, a message's arrays are borrowed,
 * unless the message is a copy or was decoded.
 */
#ifndef RANKRUN_WIRE_LISTS_H
#define RANKRUN_WIRE_LISTS_H

#include <stdint.h>

#include "src/util/str.h"
#include "src/util/strv.h"

/* Every list has this layout, so that one codec serves them all. */
#define LIST_OF(type)      \
    {                      \
        type const *items; \
        size_t count;      \
    }

struct int_list LIST_OF(int);
struct int64_list LIST_OF(int64_t);
struct str_list LIST_OF(const char *);

static inline struct str_list str_list_of(const struct strv *strings)
{
    return (struct str_list){(const char *const *)strings->items,
                             strings->count};
}

static inline bool str_list_contains(struct str_list list, const char *item)
{
    for (size_t i = 0; i < list.count; i++)
        if (streq(list.items[i], item))
            return true;
    return false;
}

static inline bool str_list_equal(struct str_list a, struct str_list b)
{
    for (size_t i = 0; i < a.count && a.count == b.count; i++)
        if (!streq(a.items[i], b.items[i]))
            return false;
    return a.count == b.count;
}

static inline void strv_push_list(struct strv *strings, struct str_list list)
{
    for (size_t i = 0; i < list.count; i++)
        strv_push(strings, list.items[i]);
}

#endif
