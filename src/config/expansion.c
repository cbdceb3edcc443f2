#include "src/config/expansion.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

#define NAME_CHARACTERS \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
/* A short file can name one long variable very many times. */
#define ADDED_MAX_MIB 4
#define SHOWN_MAX_BYTES 100
#define SHELL_OPTIONS_MAX 16

/* A reference is $NAME or ${NAME}. */
struct variable_reference {
    char *name; /* NULL if the text is neither */
    bool braced;
    size_t length;
};

static struct variable_reference read_reference(const char *text)
{
    if (*text != '$')
        return (struct variable_reference){0};

    bool braced = text[1] == '{';
    const char *start = text + 1 + braced;
    size_t length = strspn(start, NAME_CHARACTERS);
    if (length == 0 || isdigit((unsigned char)*start) ||
        (braced && start[length] != '}'))
        return (struct variable_reference){0};
    return (struct variable_reference){xstrndup(start, length), braced,
                                       length + strlen(braced ? "${}" : "$")};
}

static void begin(struct expansion *expansion, struct strbuf *result)
{
    *expansion->problem.text = '\0';
    expansion->is_unset = false;
    strv_clear(&expansion->names);
    strbuf_open(result);
}

static bool has_failed(const struct expansion *expansion)
{
    return *expansion->problem.text;
}

static char *end(const struct expansion *expansion, struct strbuf *result)
{
    char *text = strbuf_close(result);

    if (!has_failed(expansion))
        return text;
    free(text);
    return NULL;
}

/* Returns "" after setting the problem. */
static const char *look_up(struct expansion *expansion, const char *name)
{
    const char *value = env_get(expansion->env, name);

    if (!value)
        value = env_get(expansion->step_env, name);
    if (!value) {
        expansion->is_unset = true;
        error_set(&expansion->problem,
                  "%.100s is not set in the launcher's environment, which has "
                  "neither a worker's variables nor those of env; export it "
                  "before rankrun starts, or write $$ for a dollar",
                  name);
        return "";
    }
    if (!strv_contains(&expansion->names, name))
        strv_push(&expansion->names, name);
    expansion->added_bytes += strlen(value);
    if (expansion->added_bytes <= ADDED_MAX_MIB << 20)
        return value;
    error_set(&expansion->problem, "variables add more than %d MiB to the file",
              ADDED_MAX_MIB);
    return "";
}

static void refuse_foreign_syntax(struct expansion *expansion, const char *text)
{
    size_t length = strcspn(text, text[1] == '{' ? "}" : ")") + 1;

    error_set(&expansion->problem,
              "rankrun does not understand %.*s, and replaces only ${NAME} "
              "from the environment; write that or the value itself, or $$ "
              "for a dollar",
              (int)MIN(length, SHOWN_MAX_BYTES), text);
}

/* The text starts with a dollar. Returns how much of it has been dealt with. */
static size_t replace_in_value(struct expansion *expansion, const char *text,
                               FILE *out)
{
    struct variable_reference reference = read_reference(text);

    if (reference.braced)
        fputs(look_up(expansion, reference.name), out);
    /* $NAME may be meant as a variable, or for the loader, as $ORIGIN is. */
    else if (reference.name)
        error_set(&expansion->problem,
                  "write ${%.100s} for the variable, or $$%.100s to keep the "
                  "text",
                  reference.name, reference.name);
    else if (text[1] == '{' || text[1] == '(')
        refuse_foreign_syntax(expansion, text);
    else
        fputc('$', out);
    free(reference.name);
    return reference.length ? reference.length : text[1] == '$' ? 2 : 1;
}

char *expansion_of_value(struct expansion *expansion, const char *text)
{
    struct strbuf result;

    begin(expansion, &result);
    while (*text && !has_failed(expansion)) {
        if (*text == '$')
            text += replace_in_value(expansion, text, result.stream);
        else
            fputc(*text++, result.stream);
    }
    return end(expansion, &result);
}

char *expansion_of_path(struct expansion *expansion, const char *text)
{
    char *path = expansion_of_value(expansion, text);
    struct variable_reference first = read_reference(text);

    if (path && first.name && (!*path || *path == '/') &&
        !*look_up(expansion, first.name) &&
        (!*path || text[first.length] == '/')) {
        expansion->is_unset = true;
        error_set(&expansion->problem,
                  "%.100s is empty, which would make the value '%.200s'; give "
                  "that variable a value",
                  first.name, path);
        free(path);
        path = NULL;
    }
    free(first.name);
    return path;
}

static bool names_job(const char *name)
{
    return streq(name, "SLURM_JOB_ID") || streq(name, "SLURM_JOB_NAME") ||
           (name && str_skip_prefix(name, "SLURM_ARRAY_"));
}

static void put_doubling_dollars(const char *value, FILE *out)
{
    for (; *value; value++)
        fprintf(out, *value == '$' ? "$%c" : "%c", *value);
}

char *expansion_of_word(struct expansion *expansion, const char *text,
                        bool is_template)
{
    struct strbuf result;

    begin(expansion, &result);
    while (*text && !has_failed(expansion)) {
        struct variable_reference reference = read_reference(text);
        size_t length = reference.name                ? reference.length
                        : str_skip_prefix(text, "$$") ? 2
                                                      : 1;

        if (names_job(reference.name) && is_template)
            put_doubling_dollars(look_up(expansion, reference.name),
                                 result.stream);
        else if (names_job(reference.name))
            fputs(look_up(expansion, reference.name), result.stream);
        /* Without braces, the next value would become a part of the name. */
        else if (str_skip_prefix(text, "$local_rank$") && is_template)
            fputs("${local_rank}", result.stream);
        else
            fwrite(text, 1, length, result.stream);
        text += length;
        free(reference.name);
    }
    return end(expansion, &result);
}

static bool is_shell(const char *word)
{
    static const char *const shells[] = {"sh",  "ash", "bash", "dash",
                                         "ksh", "zsh", "csh",  "tcsh"};

    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (streq(basename(word), shells[i]))
            return true;
    return false;
}

/*
 * Looks back over the shell's options, as in bash -o pipefail -ec SCRIPT. In
 * bash run.sh -c FILE, the -c is not the shell's.
 */
bool expansion_is_left_to_shell(const struct strv *command, size_t index)
{
    bool has_c = false;

    for (int i = 0; i < SHELL_OPTIONS_MAX && index-- > 0; i++) {
        const char *word = command->items[index];
        const char *before = index > 0 ? command->items[index - 1] : "";

        if (is_shell(word))
            return has_c;
        if (*word == '-')
            has_c |= word[1] != '-' && strchr(word, 'c');
        else if (*before != '-' || !strchr("oO", before[strlen(before) - 1]))
            return false;
    }
    return false;
}

void expansion_clear(struct expansion *expansion)
{
    strv_clear(&expansion->names);
}
