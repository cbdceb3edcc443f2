#include "src/util/str.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/strv.h"
#include "src/util/xalloc.h"

#define NAME_CHARACTERS \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

void strbuf_open(struct strbuf *text)
{
    text->stream = xcheck(open_memstream(&text->bytes, &text->length));
}

char *strbuf_close(struct strbuf *text)
{
    return xcheck(fclose(text->stream) == 0 ? text->bytes : NULL);
}

bool streq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *str_skip_prefix(const char *text, const char *prefix)
{
    /*
     * Building the workers' environments calls this thousands of times, and
     * most names differ in the first byte. So this beats strlen and strncmp.
     */
    while (*prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return *prefix ? NULL : text;
}

const char *str_skip_bom(const char *text)
{
    const char *rest = str_skip_prefix(text, "\xef\xbb\xbf");

    return rest ? rest : text;
}

char *str_trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* The first loop is Boyer and Moore's majority vote. */
const char *str_majority(const char *const *texts, size_t count)
{
    const char *candidate = NULL;
    size_t lead = 0, equal = 0;

    for (size_t i = 0; i < count; i++) {
        if (lead == 0)
            candidate = texts[i];
        lead = streq(candidate, texts[i]) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < count; i++)
        equal += streq(candidate, texts[i]);
    return 2 * equal > count ? candidate : NULL;
}

const char *str_plural(long count)
{
    return count == 1 ? "" : "s";
}

/*
 * Returns the length of the UTF-8 character at the start, or 0 if it is
 * invalid. mbrtowc would need a locale, which a static launcher in a bare root
 * does not have.
 */
static size_t character_length(const unsigned char *bytes)
{
    unsigned lead = bytes[0];
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4 || bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static bool is_control(const unsigned char *bytes)
{
    return bytes[0] < ' ' || bytes[0] == 0x7f ||
           (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

static char *escape(const char *text, bool controls_too)
{
    char *copy = xcalloc(strlen(text) + 1, sizeof("\\xNN") - 1);
    char *end = copy;

    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = character_length(at);

        if (length == 0 || (controls_too && is_control(at))) {
            end += sprintf(end, "\\x%02x", *at++);
        } else {
            end = mempcpy(end, at, length);
            at += length;
        }
    }
    return copy;
}

char *str_utf8(const char *text)
{
    return escape(text, false);
}

char *str_printable(const char *text)
{
    return escape(text, true);
}

void str_truncate(char *text, size_t size)
{
    if (strlen(text) <= size)
        return;
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    text[size] = '\0';
}

char *str_shell_quote(const char *word)
{
    struct strbuf quoted;

    if (*word && !word[strspn(word, NAME_CHARACTERS "%+,-./:=@")])
        return xstrdup(word);
    strbuf_open(&quoted);
    fputc('\'', quoted.stream);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", quoted.stream);
        fputc(*word, quoted.stream);
    }
    fputc('\'', quoted.stream);
    return strbuf_close(&quoted);
}

/*
 * Returns the value of the reference after a $, and moves *cursor past it. An
 * unknown reference gives "$", and leaves *cursor alone.
 */
static const char *read_reference(const char **cursor, char *const *values)
{
    bool braced = **cursor == '{';
    const char *start = *cursor + braced;
    size_t length =
        strspn(start, braced ? NAME_CHARACTERS "." : NAME_CHARACTERS);

    if (**cursor == '$') {
        ++*cursor;
        return "$";
    }
    if (braced && start[length] != '}')
        return "$";

    char *name = xstrndup(start, length);
    const char *value = env_get(values, name);
    free(name);
    if (!value)
        return "$";
    *cursor = start + length + braced;
    return value;
}

char *str_expand(const char *pattern, char *const *values)
{
    struct strbuf expanded;

    if (!strchr(pattern, '$'))
        return xstrdup(pattern);
    strbuf_open(&expanded);
    while (*pattern) {
        char next = *pattern++;

        if (next == '$')
            fputs(read_reference(&pattern, values), expanded.stream);
        else
            fputc(next, expanded.stream);
    }
    return strbuf_close(&expanded);
}
