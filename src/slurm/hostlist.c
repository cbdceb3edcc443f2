#include "src/slurm/hostlist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

#define DIGITS "0123456789"
#define NUMBER_MAX_DIGITS 9
#define NAME_MAX_BYTES 255

static bool read_number(const char **cursor, long *number, int *width)
{
    *width = (int)strspn(*cursor, DIGITS);
    *number = strtol(*cursor, NULL, 10);
    *cursor += *width;
    return *width > 0 && *width <= NUMBER_MAX_DIGITS;
}

/* Expands the first bracket of one pattern, and recurses for the rest. */
static bool expand_pattern(const char *done, const char *pattern,
                           struct strv *names)
{
    int plain = (int)strcspn(pattern, "[]");
    const char *close = strchr(pattern, ']');

    if (strlen(done) + plain > NAME_MAX_BYTES)
        return false;
    if (!pattern[plain]) {
        strv_pushf(names, "%s%s", done, pattern);
        return names->count <= HOSTLIST_MAX_NAMES;
    }
    if (pattern[plain] != '[' || !close)
        return false;
    for (const char *cursor = pattern + plain; cursor != close;) {
        long first, last;
        int width, last_width;

        cursor++;
        if (!read_number(&cursor, &first, &width))
            return false;
        last = first;
        if (*cursor == '-') {
            cursor++;
            if (!read_number(&cursor, &last, &last_width) || last < first)
                return false;
        }
        if (*cursor != ',' && cursor != close)
            return false;
        for (long i = first; i <= last; i++) {
            char *stem =
                xasprintf("%s%.*s%0*ld", done, plain, pattern, width, i);
            bool expanded = expand_pattern(stem, close + 1, names);

            free(stem);
            if (!expanded)
                return false;
        }
    }
    return true;
}

bool hostlist_expand(const char *list, struct strv *names)
{
    while (*list) {
        size_t length = 0;

        for (bool inside = false;
             list[length] && (inside || list[length] != ','); length++)
            inside = list[length] == '[' || (inside && list[length] != ']');

        char *pattern = xstrndup(list, length);
        bool expanded = length > 0 && expand_pattern("", pattern, names);
        free(pattern);
        if (!expanded)
            return false;
        list += length + (list[length] == ',');
    }
    return true;
}

static int stem_length(const char *name)
{
    int length = (int)strlen(name);

    while (length > 0 && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

static bool fits_in_brackets(const char *number)
{
    return *number && strlen(number) <= NUMBER_MAX_DIGITS;
}

static bool share_stem(const char *a, const char *b)
{
    int stem = stem_length(a);

    return stem == stem_length(b) && strncmp(a, b, stem) == 0 &&
           fits_in_brackets(a + stem) && fits_in_brackets(b + stem);
}

static bool is_next_number(const char *number, const char *next)
{
    char expected[32];

    snprintf(expected, sizeof(expected), "%0*lu", (int)MIN(strlen(number), 20),
             strtoul(number, NULL, 10) + 1);
    return strcmp(expected, next) == 0;
}

static void print_group(FILE *out, char *const *names, size_t count)
{
    int stem = stem_length(names[0]);
    bool bracketed = stem > 0 && count > 1;

    fprintf(out, "%.*s%s", stem, names[0], bracketed ? "[" : "");
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count; last++)
            if (!is_next_number(names[last] + stem, names[last + 1] + stem))
                break;
        fprintf(out, "%s%s", first ? "," : "", names[first] + stem);
        if (last > first)
            fprintf(out, "-%s", names[last] + stem);
    }
    fputs(bracketed ? "]" : "", out);
}

char *hostlist_fold(const struct strv *names)
{
    struct strbuf folded;

    strbuf_open(&folded);
    for (size_t first = 0, end; first < names->count; first = end) {
        for (end = first + 1; end < names->count; end++)
            if (!share_stem(names->items[first], names->items[end]))
                break;
        fputs(first ? "," : "", folded.stream);
        print_group(folded.stream, names->items + first, end - first);
    }
    return strbuf_close(&folded);
}
