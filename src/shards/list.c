#include "src/shards/list.h"

#include <ctype.h>
#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define LIST_MAX_MIB 1024
#define STANDARD_INPUT "-"
#define DIGEST_BYTES 12

static int read_count(struct shard_list *list, const char *source,
                      struct error *error)
{
    if (!parse_int(source, 1, SHARDS_MAX, &list->count))
        return error_set(error, "--shards is %s, but a count runs from 1 to %d",
                         source, SHARDS_MAX);
    snprintf(list->name, sizeof(list->name), "%d numbered shard%s", list->count,
             str_plural(list->count));
    return 0;
}

static void name_by_content(struct shard_list *list, size_t length)
{
    char hex[BASE16_ENCODE_LENGTH(DIGEST_BYTES) + 1] = "";
    uint8_t digest[DIGEST_BYTES];
    struct sha256_ctx hash;

    sha256_init(&hash);
    sha256_update(&hash, length, (const uint8_t *)list->items);
    sha256_digest(&hash, sizeof(digest), digest);
    base16_encode_update(hex, sizeof(digest), digest);
    snprintf(list->name, sizeof(list->name), "%d item%s (digest %s)",
             list->count, str_plural(list->count), hex);
}

static void add_offset(struct shard_list *list, size_t offset)
{
    /* The array doubles whenever the count is 0 or a power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->offsets = xreallocarray(
            list->offsets, 2 * (size_t)list->count + 1, sizeof(*list->offsets));
    list->offsets[list->count++] = (uint32_t)offset;
}

/*
 * The no-break space counts as white space, since spreadsheets and web pages
 * add it.
 */
static bool is_padded(const char *item, size_t length)
{
    static const char no_break[] = "\xc2\xa0";
    const size_t size = sizeof(no_break) - 1;

    return isspace((unsigned char)item[0]) ||
           isspace((unsigned char)item[length - 1]) ||
           (length >= size &&
            (memcmp(item, no_break, size) == 0 ||
             memcmp(item + length - size, no_break, size) == 0));
}

/* Splits the file's text in place, by moving the items to its front. */
static int split_lines(struct shard_list *list, const char *path,
                       struct error *error)
{
    const char *rest = list->items;
    size_t packed = 0;

    for (long line = 1; *rest; line++) {
        /*
         * If files were joined with cat, any line may have a byte-order mark.
         */
        const char *item = str_skip_bom(rest);
        size_t length = strcspn(item, "\r\n");

        rest = item + length;
        rest += *rest == '\r';
        rest += *rest == '\n';
        if (strspn(item, " \t") == length)
            continue;
        if (length > SHARD_ITEM_MAX_BYTES)
            return error_set(error, "%s:%ld: an item may have at most %d bytes",
                             path, line, SHARD_ITEM_MAX_BYTES);
        if (list->count == SHARDS_MAX)
            return error_set(error, "%s has more than %d items", path,
                             SHARDS_MAX);
        if (is_padded(item, length) && list->padded_items++ == 0)
            list->first_padded_line = line;
        add_offset(list, packed);
        memmove(list->items + packed, item, length);
        packed += length;
        list->items[packed++] = '\0';
    }
    if (list->count == 0)
        return error_set(error, "the shard list %s has no items", path);
    name_by_content(list, packed);
    return 0;
}

/*
 * Standard input is read through its descriptor, because a socket or another
 * user's pipe cannot be opened again by path.
 */
static char *read_source(const char *path, size_t *length)
{
    size_t limit = (size_t)LIST_MAX_MIB << 20;
    struct stat status;

    if (streq(path, STANDARD_INPUT))
        return file_read_rest(STDIN_FILENO, limit, length);
    errno = EFBIG;
    return stat(path, &status) < 0 || (size_t)status.st_size <= limit
               ? file_read(path, limit, length)
               : NULL;
}

const char *shard_list_label(const char *source)
{
    return streq(source, STANDARD_INPUT) ? "(standard input)" : source;
}

static int read_list_file(struct shard_list *list, const char *source,
                          struct error *error)
{
    bool is_piped = streq(source, STANDARD_INPUT);
    const char *path = shard_list_label(source);
    size_t length = 0;

    if (is_piped && isatty(STDIN_FILENO))
        return error_set(error, "--shards - reads the list from standard "
                                "input, which is a terminal; pipe the list in");
    list->items = read_source(source, &length);
    if (!list->items && errno == EFBIG)
        return error_set(error, "the shard list %s is larger than %d MiB", path,
                         LIST_MAX_MIB);
    if (!list->items)
        return error_set(error,
                         "--shards needs a count or a file, but cannot read "
                         "%s: %m",
                         path);
    if (strlen(list->items) != length)
        return error_set(error,
                         "the shard list %s holds NUL bytes, as UTF-16 does; "
                         "save it as UTF-8, with one item a line",
                         path);
    return split_lines(list, path, error);
}

int shard_list_read(struct shard_list *list, const char *source,
                    struct error *error)
{
    const char *digits = source + (*source == '-');

    *list = (struct shard_list){0};
    return *digits && !digits[strspn(digits, "0123456789")]
               ? read_count(list, source, error)
               : read_list_file(list, source, error);
}

void shard_list_clear(struct shard_list *list)
{
    free(list->items);
    free(list->offsets);
    *list = (struct shard_list){0};
}

char *shard_list_item(const struct shard_list *list, int shard)
{
    return list->items ? xstrdup(list->items + list->offsets[shard])
                       : xasprintf("%d", shard);
}
