#include "plugins/spank/oom_guard.h"

#include <setjmp.h>
#include <stddef.h>

#include "src/util/xalloc.h"

static _Thread_local jmp_buf landing;

static void escape(void)
{
    longjmp(landing, 1);
}

static int attempt(hook_f *hook, const struct call *call, struct error *error)
{
    if (setjmp(landing) != 0)
        return error_set(error, "out of memory");
    xcheck((void *)call->value);
    return hook(call, error);
}

int guard_run(hook_f *hook, const struct call *call)
{
    struct error error;

    xalloc_escape = escape;

    int result = attempt(hook, call, &error);
    if (result < 0)
        slurm_error("spank_rankrun: %s", error.text);
    return result;
}
