/*
 * Reads the daemon's settings. Flags override its YAML file, and the file
 * overrides the defaults.
 */
#ifndef RANKRUN_RENDEZVOUSD_SETTINGS_H
#define RANKRUN_RENDEZVOUSD_SETTINGS_H

#include "src/control/server.h"
#include "src/net/endpoint.h"

#define DEFAULT_PORT 29400

enum daemon_auth {
    DAEMON_AUTH_AUTO,
    DAEMON_AUTH_TOKEN,
    DAEMON_AUTH_MUNGE,
    DAEMON_AUTH_KEY,
    DAEMON_AUTH_NONE
};

struct daemon_settings {
    struct endpoint listen;
    struct endpoint metrics; /* has NO_PORT if metrics are off */
    char *token_file;        /* the caller frees it */
    enum daemon_auth auth;
    struct server_limits limits;
    bool verbose;
    bool wants_help, wants_version;
};

int daemon_settings_read(struct daemon_settings *settings, int argc,
                         char **argv, struct error *error);

#endif
