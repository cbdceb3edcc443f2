#include "src/wire/state_cache.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"

static void remember(struct state_cache *cache, const struct message *message,
                     const char *bytes, size_t length)
{
    struct cached_state *entry = &cache->entries[cache->oldest];

    cache->oldest = (cache->oldest + 1) % STATE_CACHE_SIZE;
    entry->text = memcpy(xreallocarray(entry->text, length, 1), bytes, length);
    entry->length = length;
    message_replace(&entry->message, message);
}

bool state_cache_decode(struct state_cache *cache, struct message *message,
                        const char *bytes, size_t length)
{
    for (int i = 0; cache && i < STATE_CACHE_SIZE; i++) {
        const struct cached_state *entry = &cache->entries[i];

        if (entry->text && entry->length == length &&
            memcmp(entry->text, bytes, length) == 0) {
            message_copy(message, &entry->message);
            return true;
        }
    }
    if (!message_decode(message, bytes, length))
        return false;
    if (cache && (message->type == MESSAGE_MEMBER_STATE ||
                  message->type == MESSAGE_RUN_STATE))
        remember(cache, message, bytes, length);
    return true;
}

void state_cache_clear(struct state_cache *cache)
{
    for (int i = 0; i < STATE_CACHE_SIZE; i++) {
        free(cache->entries[i].text);
        message_clear(&cache->entries[i].message);
    }
    *cache = (struct state_cache){0};
}
