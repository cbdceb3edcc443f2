/* Recognises the errors that a rank gets because another rank has failed. */
#ifndef RANKRUN_POSTMORTEM_PEER_ERRORS_H
#define RANKRUN_POSTMORTEM_PEER_ERRORS_H

#include <stdbool.h>

/*
 * Whether a "Type: text" message is PyTorch's way to say that a peer is gone.
 */
bool peer_errors_match(const char *message);

#endif
