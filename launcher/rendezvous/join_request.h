#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_JOIN_REQUEST_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_JOIN_REQUEST_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

/* What this launcher tells the coordinator. New texts are added to the list. */
struct join join_request_build(const struct node_context *node,
                               struct strv *texts);

#endif
