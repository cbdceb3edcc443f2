/* String helpers. Where a function returns a copy, the caller frees it. */
#ifndef RANKRUN_UTIL_STR_H
#define RANKRUN_UTIL_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A string under construction: print to stream, and strbuf_close returns it. */
struct strbuf {
    FILE *stream;
    char *bytes;
    size_t length;
};

void strbuf_open(struct strbuf *text);
char *strbuf_close(struct strbuf *text);

/* Either may be NULL, which equals only NULL. */
bool streq(const char *a, const char *b);

/* Returns what follows the prefix, or NULL if the text starts otherwise. */
const char *str_skip_prefix(const char *text, const char *prefix);

/* Returns what follows UTF-8's byte-order mark, or the text if it has none. */
const char *str_skip_bom(const char *text);

/* Cuts white space off both ends, in place. */
char *str_trim(char *text);

/* Returns the text that more than half of these equal, or NULL. Any may be
 * NULL. */
const char *str_majority(const char *const *texts, size_t count);

/* Returns "s" unless the count is 1. */
const char *str_plural(long count);

/* Returns a copy in valid UTF-8, as JSON needs. Invalid bytes become \xNN. */
char *str_utf8(const char *text);

/* The same, but control characters become \xNN too, so it is one safe line. */
char *str_printable(const char *text);

/* Shortens UTF-8 in place to at most size bytes, between two characters. */
void str_truncate(char *text, size_t size);

/* Returns a copy that is quoted as a shell would need it. */
char *str_shell_quote(const char *word);

/*
 * Replaces $name and ${name} from a list of name=value, and $$ with $.
 * Unknown names stay, as in Python's Template.safe_substitute.
 */
char *str_expand(const char *pattern, char *const *values);

#endif
