/* Recognises the errors that a rank gets because another rank has failed. */
#ifndef RANKRUN_POSTMORTEM_PEER_ERRORS_H
#define RANKRUN_POSTMORTEM_PEER_ERRORS_H

#include <stdbool.h>

/*
 * Whether a "Type: text" message is PyTorch's way to say that a peer is gone.
 */
bool peer_errors_match(const char *message);

/* Whether such a message comes from gloo, NCCL or the store at all. */
bool peer_errors_name_transport(const char *message);

/*
 * Whether it says that a wait for other ranks has timed out. A failure to
 * connect is no such wait, since the rank's own network may be at fault.
 */
bool peer_errors_is_timeout(const char *message);

#endif
