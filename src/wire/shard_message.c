#include "wire/shard_message.h"

#include "wire/fields.h"

/* clang-format off */
#define OWNER shard_message
const struct field shard_fields[] = {COUNT(attempt), {0}};
/* clang-format on */
