/* The tracker's messages: a length in host order, and that much JSON. */
#ifndef RANKRUN_LAUNCHER_XGBOOST_FRAME_H
#define RANKRUN_LAUNCHER_XGBOOST_FRAME_H

#include <jansson.h>
#include <stdbool.h>

struct evbuffer;

/* Fails on malformed input. The message is NULL until a whole one has come. */
bool frame_read(struct evbuffer *input, json_t **message);

/*
 * Takes over the message, which must be small enough for the socket's buffer.
 */
void frame_send(int fd, json_t *message);

#endif
