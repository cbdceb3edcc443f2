/*
 * How rankctl finds this user's launchers on this host. A beacon is an abstract
 * socket, so it leaves no file behind however its launcher ends.
 */
#ifndef NET_BEACON_H
#define NET_BEACON_H

#include "util/strv.h"

/* Each returns a non-blocking socket, or -1. Another uid gives EACCES. */
int beacon_open(void);
int beacon_accept(int beacon);
int beacon_connect(const char *name);

void beacon_list(struct strv *names);

#endif
