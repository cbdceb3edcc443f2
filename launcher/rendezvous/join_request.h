/*
 * Builds this launcher's join message. The services add what is special to
 * their kind of job.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_JOIN_REQUEST_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_JOIN_REQUEST_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

/* The caller clears the message. */
void join_request_build(const struct node_context *node,
                        struct message *message);

#endif
