/*
 * Reads the daemon's settings. Flags override its YAML file, and the file
 * overrides the defaults.
 */
#ifndef RANKRUN_RENDEZVOUSD_SETTINGS_H
#define RANKRUN_RENDEZVOUSD_SETTINGS_H

#include "src/control/server.h"
#include "src/net/endpoint.h"

#define DEFAULT_PORT 29400
#define DAEMON_KEYS_WITH_FLAGS 5

enum daemon_auth {
    DAEMON_AUTH_AUTO,
    DAEMON_AUTH_TOKEN,
    DAEMON_AUTH_MUNGE,
    DAEMON_AUTH_KEY,
    DAEMON_AUTH_NONE
};

/* The command line. Each text points into argv, or is NULL if not given. */
struct daemon_flags {
    const char *config;
    const char *values[DAEMON_KEYS_WITH_FLAGS]; /* in the order of the keys */
};

struct daemon_settings {
    struct daemon_flags flags;
    struct endpoint listen;
    struct endpoint metrics; /* has NO_PORT if metrics are off */
    char *token_file;        /* the caller frees it */
    enum daemon_auth auth;
    struct server_limits limits;
    bool verbose;
    bool wants_help, wants_version;
};

/* Reads the file and applies the flags. Any thread may call this. */
int daemon_settings_load(struct daemon_settings *settings,
                         const struct daemon_flags *flags, struct error *error);

/* Parses the command line, and then does the same. */
int daemon_settings_read(struct daemon_settings *settings, int argc,
                         char **argv, struct error *error);

#endif
