#include "src/wire/shared_value_message.h"

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER shared_value_message
const struct field shared_value_fields[] = {
    COUNT(attempt), REQUIRED_STRING(name), COUNT(occurrence), STRING(text),
    STRING(asker), {0}};
/* clang-format on */
