#include "src/wire/collective_message.h"

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER collective_message
const struct field collective_fields[] = {
    COUNT(attempt), REQUIRED_STRING(communicator), COUNT(step),
    INT64(round, 0), STRING(name), STRING(problem),
    INT(size, 0, COLLECTIVE_MAX_BYTES),
    INT(offset, 0, COLLECTIVE_MAX_BYTES), STRING(piece), {0}};
/* clang-format on */
