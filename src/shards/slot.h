/* The worker of a --shards run, which is the launcher's own program. */
#ifndef SHARDS_SLOT_H
#define SHARDS_SLOT_H

#define SHARD_SLOT_ARGUMENT "--as-shard-slot"

int shard_slot_main(char **argv);

#endif
