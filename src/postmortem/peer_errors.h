#ifndef RANKRUN_POSTMORTEM_PEER_ERRORS_H
#define RANKRUN_POSTMORTEM_PEER_ERRORS_H

#include <stdbool.h>

/* Whether "Type: text" is PyTorch's way to say that a peer went away. */
bool peer_errors_match(const char *message);

#endif
