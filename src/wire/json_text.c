#include "src/wire/json_text.h"

#include <stdlib.h>

#include "src/util/str.h"

json_t *json_text(const char *text)
{
    char *valid = text ? str_utf8(text) : NULL;
    json_t *json = valid ? json_string(valid) : json_null();

    free(valid);
    return json;
}
