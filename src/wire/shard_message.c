#include "src/wire/shard_message.h"

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER shard_message
const struct field shard_fields[] = {
    COUNT(attempt), COUNT(op), COUNT(sync_id), INT(count, 0, SHARDS_MAX),
    COUNT(done), COUNT(failed), INT(rank, -1, MAX_COUNT),
    INT(shard, 0, SHARDS_MAX - 1), COUNT(retries), INT(exit_code, 0, 255),
    INT(signal, 0, MAX_SIGNAL), BOOL(takes_copies), BOOL(is_copy), STRING(text),
    {0}};
/* clang-format on */
