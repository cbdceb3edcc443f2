/* Works on any struct that has a table of fields: see fields.h. */
#ifndef RANKRUN_WIRE_CODEC_H
#define RANKRUN_WIRE_CODEC_H

#include <jansson.h>

#include "src/wire/fields.h"

/* Fields that are 0, false, NULL or empty are left out of the object. */
json_t *codec_encode(const void *body, const struct field *fields);

/* The body must be zeroed. It needs codec_free even if this fails. */
bool codec_decode(void *body, const struct field *fields, const json_t *object);

bool codec_equal(const void *a, const void *b, const struct field *fields);

/* Replaces each string and list that the body borrows by a copy of its own. */
void codec_own(void *body, const struct field *fields);
void codec_free(void *body, const struct field *fields);

#endif
