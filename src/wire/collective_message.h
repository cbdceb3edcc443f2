#ifndef WIRE_COLLECTIVE_MESSAGE_H
#define WIRE_COLLECTIVE_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

struct collective_message {
    int attempt;
};

#endif
