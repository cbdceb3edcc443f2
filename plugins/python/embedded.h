/* Python sources that embed.sh has built into the binary. */
#ifndef PYTHON_EMBEDDED_H
#define PYTHON_EMBEDDED_H

struct embedded_file {
    const char *path; /* relative; NULL ends a table */
    const char *text;
};

extern const struct embedded_file probe_files[], preload_files[];

#endif
