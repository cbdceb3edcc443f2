#include "plugins/spank/oom_guard.h"

#include <setjmp.h>
#include <stddef.h>

#include "src/util/xalloc.h"

static _Thread_local jmp_buf out_of_memory;

static void jump_out(void)
{
    longjmp(out_of_memory, 1);
}

static int run_hook(hook_f *hook, const struct hook_context *ctx,
                    struct error *error)
{
    if (setjmp(out_of_memory) != 0)
        return error_set(error, "out of memory");
    xcheck((void *)ctx->value);
    return hook(ctx, error);
}

int oom_guard_run(hook_f *hook, const struct hook_context *ctx)
{
    struct error error;

    xalloc_escape = jump_out;

    int result = run_hook(hook, ctx, &error);
    if (result < 0)
        slurm_error("spank_rankrun: %s", error.text);
    return result;
}
