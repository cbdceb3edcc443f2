#include "src/wire/debug_message.h"

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER breakpoints
const struct field breakpoints_fields[] = {
    COUNT(attempt), INTS(ranks, 0, MAX_COUNT), STRING(socket), PORT(port),
    STRING(address), {0}};
#undef OWNER

#define OWNER debug_message
const struct field debug_fields[] = {
    COUNT(rank), STRING(text), BOOL(wants_line), BOOL(has_ended), {0}};
#undef OWNER
/* clang-format on */
