#ifndef POSTMORTEM_COLLATERAL_H
#define POSTMORTEM_COLLATERAL_H

#include <stdbool.h>

/* Whether "Type: text" is PyTorch's way to say that a peer went away. */
bool collateral_matches(const char *message);

#endif
