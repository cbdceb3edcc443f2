#include "shards/slot.h"

int shard_slot_main(char **argv)
{
    return 2;
}
