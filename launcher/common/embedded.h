/* Python sources that embed.sh has built into the binary. */
#ifndef RANKRUN_LAUNCHER_COMMON_EMBEDDED_H
#define RANKRUN_LAUNCHER_COMMON_EMBEDDED_H

struct embedded_file {
    const char *path; /* relative; NULL ends a table */
    const char *text;
};

extern const struct embedded_file probe_files[], preload_files[], check_files[];

#endif
