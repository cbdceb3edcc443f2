/*
 * Reads the config again on SIGHUP. The limits and verbose change at once. The
 * other settings need a restart, and the log names those that differ.
 */
#ifndef RANKRUN_RENDEZVOUSD_RELOAD_H
#define RANKRUN_RENDEZVOUSD_RELOAD_H

#include "rendezvousd/settings.h"

struct reloader;

/*
 * The settings and the token, which may be NULL, are those that the daemon
 * started with. They and the server must outlive the reloader.
 */
struct reloader *reloader_create(struct event_base *base, struct server *server,
                                 const struct daemon_settings *settings,
                                 const char *token);

/* Call this only once the event loop has ended for good. */
void reloader_destroy(struct reloader *reloader);

#endif
