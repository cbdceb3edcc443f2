#include "launcher/services/pmi/keys.h"

#include <stdlib.h>
#include <uthash.h>

#include "src/util/xalloc.h"

struct pmi_key {
    char *name;
    char *value;
    UT_hash_handle hh;
};

void pmi_keys_put(struct pmi_key **keys, const char *name, const char *value)
{
    struct pmi_key *key;

    HASH_FIND_STR(*keys, name, key);
    if (!key) {
        key = xcalloc(1, sizeof(*key));
        key->name = xstrdup(name);
        HASH_ADD_STR(*keys, name, key);
    }
    free(key->value);
    key->value = xstrdup(value);
}

const char *pmi_keys_get(struct pmi_key *keys, const char *name)
{
    struct pmi_key *key;

    HASH_FIND_STR(keys, name, key);
    return key ? key->value : NULL;
}

void pmi_keys_clear(struct pmi_key **keys)
{
    struct pmi_key *key = *keys, *next;

    HASH_CLEAR(hh, *keys);
    for (; key; key = next) {
        next = key->hh.next;
        free(key->name);
        free(key->value);
        free(key);
    }
}

void pmi_keys_pack(struct bytes *packed, const char *name, const char *value)
{
    bytes_append(packed, name, strlen(name) + 1);
    bytes_append(packed, value, strlen(value) + 1);
}

void pmi_keys_unpack(struct pmi_key **keys, const struct bytes *packed)
{
    const char *name, *value;
    size_t offset = 0;

    while ((name = bytes_next_text(packed, &offset)) &&
           (value = bytes_next_text(packed, &offset)))
        pmi_keys_put(keys, name, value);
}
