#include "launcher/in_place.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "src/client/call.h"
#include "src/config/argument_values.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/parse.h"

static int add_free_port(struct strv *values)
{
    static const char name[] = "nested rankrun";
    struct call_connection launcher;
    struct call_header answer;
    char *body = NULL;

    if (call_connect(&launcher) < 0)
        return -1;

    bool answered =
        call_send(&launcher, CALL_SHARED_PORT, 0, name, strlen(name)) == 0 &&
        call_receive(&launcher, &answer, &body) == 0 &&
        answer.kind == CALL_ANSWER;
    if (answered)
        env_set(values, FREE_PORT_ARGUMENT, "%s", body);
    free(body);
    close(launcher.fd);
    return answered ? 0 : -1;
}

int in_place_run(const struct plan *plan)
{
    struct strv values = {0};
    int local_rank = 0;

    if (plan->names_free_port && add_free_port(&values) < 0) {
        log_error("the launcher of this worker gives no ${" FREE_PORT_ARGUMENT
                  "}");
        return EXIT_CANNOT_RUN;
    }
    argument_values_add(&values, plan->process->env);
    parse_int(getenv("LOCAL_RANK"), 0, INT_MAX, &local_rank);

    char *program = command_find_program(plan);
    struct strv argv = command_build(plan, program, local_rank, values.items),
                env = command_base_env(plan);
    log_flush(LOG_EXIT_TIMEOUT_MS);

    int reason = command_exec(&argv, &env);
    char *explanation = command_explain_failure(plan, program, reason);
    log_error("%s", explanation);
    free(explanation);
    free(program);
    strv_clear(&argv);
    strv_clear(&env);
    strv_clear(&values);
    return command_failure_code(reason);
}
