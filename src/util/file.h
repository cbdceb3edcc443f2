/* Whole-file helpers. They block, and fail with -1 or NULL and errno. */
#ifndef RANKRUN_UTIL_FILE_H
#define RANKRUN_UTIL_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* How many descriptors nftw may hold open. */
#define WALK_DESCRIPTORS 16

/* These add a NUL, and fail with EFBIG past the limit. length may be NULL. */
char *file_read(const char *path, size_t limit, size_t *length);
char *file_read_rest(int fd, size_t limit, size_t *length);

int file_write_all(int fd, const void *bytes, size_t length);

int file_create(const char *path, const void *bytes, size_t length);

/* Readers see the old file or the new one, never a part. */
int file_replace(const char *path, const void *bytes, size_t length);

/*
 * Whether the path exists but is no ordinary file, such as a FIFO or a device.
 * /dev/stdout and its like count even if they lead to an ordinary file.
 */
bool file_is_special(const char *path);

/* These act as mkdir -p and rm -r do. */
int dir_make(const char *path);
int dir_remove(const char *path);

/*
 * Returns the first executable of that name in a list such as PATH, which may
 * be NULL.
 */
char *program_find(const char *name, const char *search_path);

#endif
