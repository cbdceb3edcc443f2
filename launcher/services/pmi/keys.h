/* The key-value store of a PMI job. Every launcher holds all keys. */
#ifndef RANKRUN_LAUNCHER_PMI_KEYS_H
#define RANKRUN_LAUNCHER_PMI_KEYS_H

#include "src/collective/chunks.h"

/* A list starts as a NULL pointer. */
struct pmi_key;

void pmi_keys_put(struct pmi_key **keys, const char *name, const char *value);
const char *pmi_keys_get(struct pmi_key *keys, const char *name);
void pmi_keys_clear(struct pmi_key **keys);

/* Keys travel as name, NUL, value, NUL, so that lists can simply be joined. */
void pmi_keys_pack(struct bytes *packed, const char *name, const char *value);
void pmi_keys_unpack(struct pmi_key **keys, const struct bytes *packed);

#endif
