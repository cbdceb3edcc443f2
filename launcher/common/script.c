#include "launcher/common/script.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define PYTHON_CANNOT_OPEN 2
#define NOT_PYTHON "%.500s is not a Python script; give --no-python"
#define SCRIPT_IS_INTERPRETER                                                 \
    "rankrun starts Python by itself, so leave out %.500s and name only the " \
    "script"
#define ELF_MAGIC "\177ELF"

const char *script_path(const struct plan *plan)
{
    const char *name = plan->command.items[0];

    if (!command_uses_python(plan))
        return NULL;
    return plan_on(plan, OPT_MODULE) || strchr(name, '$') ? SCRIPT_WITHOUT_PATH
                                                          : name;
}

bool script_was_rejected(const struct postmortem *found)
{
    static const char *const kinds[] = {"SyntaxError:", "IndentationError:",
                                        "TabError:", "ModuleNotFoundError:"};

    /* Code that ran has frames, and they come under this heading. */
    if (!found->message || !found->traceback ||
        strlen(found->traceback) > POSTMORTEM_TRACEBACK_MAX_BYTES / 2 ||
        strstr(found->traceback, "Traceback (most recent call last)"))
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_skip_prefix(found->message, kinds[i]))
            return true;
    return false;
}

static bool is_other_program(const char *path, const char *magic)
{
    char line[256] = "";
    struct stat status;
    /* Reading from a pipe would take the script away from Python. */
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                     ? fopen(path, "re")
                     : NULL;

    if (!file)
        return false;

    bool found = fgets(line, sizeof(line), file) &&
                 str_skip_prefix(line, magic) && !strstr(line, "python");
    fclose(file);
    return found;
}

static bool names_interpreter(const char *path)
{
    const char *version = str_skip_prefix(basename(path), "python");

    return version && !version[strspn(version, "0123456789.t")];
}

static char *explain_absence(const char *path)
{
    char *program = program_find(path, getenv("PATH"));
    char *text = xasprintf(
        "cannot run %.1000s: not found%s", path,
        program ? "; for the program of that name on PATH, give --no-python"
                : "");

    free(program);
    return text;
}

char *script_explain_failure(const char *path, int exit_code,
                             const struct postmortem *found)
{
    if (!path || streq(path, SCRIPT_WITHOUT_PATH))
        return NULL;
    if (names_interpreter(path) &&
        (access(path, F_OK) < 0 || is_other_program(path, ELF_MAGIC)))
        return xasprintf(SCRIPT_IS_INTERPRETER, path);
    if (exit_code == PYTHON_CANNOT_OPEN && !found->message &&
        access(path, F_OK) < 0 && errno == ENOENT)
        return explain_absence(path);
    if (script_was_rejected(found) &&
        (is_other_program(path, ELF_MAGIC) || is_other_program(path, "#!")))
        return xasprintf(NOT_PYTHON, path);
    return NULL;
}

int script_refuse_binary(const char *path, struct error *error)
{
    return path && is_other_program(path, ELF_MAGIC)
               ? error_set(error, NOT_PYTHON, path)
               : 0;
}
