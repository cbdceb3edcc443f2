#include "src/wire/collective_message.h"

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER collective_message
/* A round is no time, but a long job needs as many bits for it. */
const struct field collective_fields[] = {
    COUNT(attempt), COUNT(communicator), COUNT(step), MS(round, 0), TEXT(name),
    TEXT(problem), INT(size, 0, COLLECTIVE_MAX_BYTES),
    INT(offset, 0, COLLECTIVE_MAX_BYTES), TEXT(piece), {0}};
/* clang-format on */
