#ifndef RANKRUN_WIRE_INT_LIST_H
#define RANKRUN_WIRE_INT_LIST_H

#include <stddef.h>

/* An array of numbers in a message. Whoever owns its texts owns this too. */
struct int_list {
    const int *items;
    size_t count;
};

#endif
