/* Whole-file helpers. They block, and fail with -1 or NULL and errno. */
#ifndef RANKRUN_UTIL_FILE_H
#define RANKRUN_UTIL_FILE_H

#include <stddef.h>

/* For nftw. */
#define WALK_DESCRIPTORS 16

/* Adds a NUL. Fails with EFBIG past the limit. length may be NULL. */
char *file_read(const char *path, size_t limit, size_t *length);
char *file_read_rest(int fd, size_t limit, size_t *length);

int file_write_all(int fd, const void *bytes, size_t length);

int file_create(const char *path, const void *bytes, size_t length);

/* Readers see the old file or the new one, never a part. */
int file_replace(const char *path, const void *bytes, size_t length);

/* As mkdir -p and rm -r. */
int dir_make(const char *path);
int dir_remove(const char *path);

/* The first executable of that name in a PATH-like list, which may be NULL. */
char *program_find(const char *name, const char *search_path);

#endif
