#include "src/util/strv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

char *strv_take(struct strv *list, char *item)
{
    /* The array doubles whenever the count is 0 or a power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items =
            xreallocarray(list->items, 2 * list->count + 2, sizeof(char *));
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
    return item;
}

char *strv_push(struct strv *list, const char *item)
{
    return strv_take(list, xstrdup(item));
}

char *strv_pushf(struct strv *list, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *item = xvasprintf(format, args);
    va_end(args);
    return strv_take(list, item);
}

void strv_extend(struct strv *list, char *const *items)
{
    for (; items && *items; items++)
        strv_push(list, *items);
}

void strv_split(struct strv *list, const char *text, const char *separators)
{
    char *copy = xstrdup(text);

    for (char *rest = copy; rest;) {
        const char *field = str_trim(strsep(&rest, separators));

        if (*field)
            strv_push(list, field);
    }
    free(copy);
}

/* Moves *cursor past one word. Returns false if a quote stays open. */
static bool copy_word(const char **cursor, FILE *word)
{
    const char *at = *cursor;
    char quote = '\0';

    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else if (*at == '\\' && at[1] &&
                 (!quote || (quote == '"' && strchr("\"\\$", at[1]))))
            fputc(*++at, word);
        else
            fputc(*at, word);
    }
    *cursor = at;
    return !quote;
}

bool strv_split_words(struct strv *list, const char *text)
{
    bool closed = true;

    while (*text && closed) {
        struct strbuf word;

        if (isspace((unsigned char)*text)) {
            text++;
            continue;
        }
        strbuf_open(&word);
        closed = copy_word(&text, word.stream);
        strv_take(list, strbuf_close(&word));
    }
    return closed;
}

bool strv_contains(const struct strv *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i], item))
            return true;
    return false;
}

char *strv_join(const struct strv *list, const char *separator)
{
    struct strbuf joined;

    strbuf_open(&joined);
    for (size_t i = 0; i < list->count; i++)
        fprintf(joined.stream, "%s%s", i ? separator : "", list->items[i]);
    return strbuf_close(&joined);
}

static int compare_items(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(char *), compare_items);
}

char *strv_tally(struct strv *list)
{
    struct strv groups = {0};

    strv_sort(list);
    for (size_t i = 0, count = 1; i < list->count; i++, count++) {
        if (streq(list->items[i], list->items[i + 1]))
            continue;
        strv_pushf(&groups, "%zu x %s", count, list->items[i]);
        count = 0;
    }

    char *text = strv_join(&groups, ", ");
    strv_clear(&groups);
    return text;
}

void strv_clear(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}

static const char *value_if_named(const char *entry, const char *name)
{
    const char *rest = str_skip_prefix(entry, name);

    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *env_get(char *const *env, const char *name)
{
    const char *value = NULL;

    for (; env && *env && !value; env++)
        value = value_if_named(*env, name);
    return value;
}

void env_unset(struct strv *env, const char *name)
{
    for (size_t i = env->count; i-- > 0;) {
        if (!value_if_named(env->items[i], name))
            continue;
        free(env->items[i]);
        memmove(&env->items[i], &env->items[i + 1],
                (env->count - i) * sizeof(char *));
        env->count--;
    }
}

void env_set(struct strv *env, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *value = xvasprintf(format, args);
    va_end(args);
    env_unset(env, name);
    strv_pushf(env, "%s=%s", name, value);
    free(value);
}

void env_set_default(struct strv *env, const char *name, const char *value)
{
    if (!env_get(env->items, name))
        env_set(env, name, "%s", value);
}
