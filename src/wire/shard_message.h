#ifndef WIRE_SHARD_MESSAGE_H
#define WIRE_SHARD_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

struct shard_message {
    int attempt;
};

#endif
