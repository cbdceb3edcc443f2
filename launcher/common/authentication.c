#include "launcher/common/authentication.h"

#include <event2/event.h>

#include "src/auth/key_file.h"
#include "src/control/dialer.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

#define DAEMON_TIMEOUT_SECONDS 2

static const char *keep(struct authentication *auth, char *text)
{
    return text ? strv_take(&auth->texts, text) : NULL;
}

/* The user's token comes first, and then the one that was made for the step. */
static int load_token(struct authentication *auth, const struct plan *plan,
                      struct error *error)
{
    const char *step_token = env_get(plan->process->env, STEP_TOKEN_VARIABLE);
    const char *file = plan_text(plan, OPT_TOKEN_FILE);
    char *token;

    if (token_load(file, &token, error) < 0)
        return -1;
    auth->client.token = keep(auth, token);
    if (token && plan_on(plan, OPT_NO_AUTH))
        return error_set(
            error, "no_auth (from %s) and a token (from %s) exclude each other",
            plan->settings[OPT_NO_AUTH].source,
            file ? plan->settings[OPT_TOKEN_FILE].source : TOKEN_VARIABLE);
    if (!token && plan->rdzv_mode == RDZV_MODE_SLURM && step_token &&
        *step_token)
        auth->client.token = step_token;
    return 0;
}

int authentication_choose_for_task(struct authentication *auth,
                                   const struct plan *plan, struct error *error)
{
    const struct slurm_job *job = &plan->enclosing_job;
    bool no_auth = plan_on(plan, OPT_NO_AUTH);

    *auth = (struct authentication){0};
    auth->client = (struct auth_client){
        .run = plan->run_key,
        .step =
            job->in_step ? strv_take(&auth->texts, slurm_job_label(job)) : NULL,
        .task = job->task_id + 1,
        .no_daemon = plan->rdzv_mode == RDZV_MODE_SLURM &&
                     !plan_given(plan, OPT_MASTER_ADDR),
        .uses_munge = job->id && !no_auth,
        /* No other node can join a one-node run, whoever coordinates it. */
        .accepts_any_method = no_auth || plan->all_nodes == 1,
    };
    return load_token(auth, plan, error);
}

static void use_step_method(struct authentication *auth,
                            const struct slurm_job *job)
{
    char secret[STEP_SECRET_SIZE];

    random_hex(secret, sizeof(secret));
    auth->client.step_secret = strv_push(&auth->texts, secret);
    auth->policy.method = AUTH_STEP;
    auth->policy.step = (struct step_policy){.label = auth->client.step,
                                             .secret = auth->client.step_secret,
                                             .tasks = job->tasks,
                                             .own_task = job->task_id};
}

static void daemon_answered_cb(const struct dial_success *success, void *base)
{
    channel_destroy(success->channel);
    event_base_loopbreak(base);
}

static void dial_failed_cb(enum dial_failure failure, const char *reason,
                           void *base)
{
    if (failure != DIAL_CLOSED_PORT)
        event_base_loopexit(base, NULL);
}

/*
 * Whether a rendezvousd that uses MUNGE answers at the endpoint. A client that
 * has no key and is in no Slurm job accepts no other peer.
 */
static bool endpoint_is_munge_daemon(const struct plan *plan,
                                     const struct auth_client *client)
{
    if (!credential_is_available())
        return false;

    struct event_base *base = xcheck(event_base_new());
    struct dialer *dialer =
        dialer_create(base, client, plan->ports, plan->port_count,
                      (struct dialer_handlers){.connected = daemon_answered_cb,
                                               .failed = dial_failed_cb,
                                               .arg = base});
    dialer_add_host(dialer, plan->hosts.items[0]);
    event_base_loopexit(base, &(struct timeval){DAEMON_TIMEOUT_SECONDS, 0});
    event_base_dispatch(base);

    bool has_answered = event_base_got_break(base);
    dialer_destroy(dialer);
    event_base_free(base);
    return has_answered;
}

static int use_key(struct authentication *auth, const struct plan *plan,
                   struct error *error)
{
    char *key;

    auth->policy.method = AUTH_KEY;
    if (plan_on(plan, OPT_DRY_RUN))
        return 0;
    if (key_file_load_or_create(&key, error) == 0) {
        auth->policy.token = auth->client.key = keep(auth, key);
        return 0;
    }
    /* In a Slurm job, or at a site's daemon, MUNGE can do without the key. */
    auth->policy.method = AUTH_MUNGE;
    if (auth->policy.munge || endpoint_is_munge_daemon(plan, &auth->client))
        return 0;
    return error_set(error,
                     "%s. To do without this file, " STEP_ADVICE
                     "; or copy another node's key to " KEY_FILE_LABEL
                     " in a HOME that this node can read",
                     error->text);
}

int authentication_choose(struct authentication *auth, const struct plan *plan,
                          struct error *error)
{
    const struct slurm_job *job = &plan->enclosing_job;
    struct auth_policy *policy = &auth->policy;

    if (authentication_choose_for_task(auth, plan, error) < 0)
        return -1;
    policy->token = auth->client.token;
    policy->only_run = plan->run_key;
    policy->node = plan_node_name(plan);
    /* A task that serves no port would only cost munged two calls. */
    policy->munge = job->id &&
                    (plan->task == 0 || plan->hosting != HOST_NEVER) &&
                    credential_is_available();
    /* A rendezvousd may ask for the key, though the run itself needs none. */
    if (auth->client.accepts_any_method && !policy->token && !job->in_step &&
        plan->rdzv_mode != RDZV_MODE_ALONE)
        auth->client.key = keep(auth, key_file_load());
    if (policy->token)
        policy->method = AUTH_TOKEN;
    else if (plan->all_nodes == 1)
        policy->method = AUTH_UID;
    else if (plan_on(plan, OPT_NO_AUTH))
        policy->method = AUTH_NONE;
    else if (!job->in_step)
        return use_key(auth, plan, error);
    else if (policy->munge)
        policy->method = AUTH_MUNGE;
    else
        use_step_method(auth, job);
    return 0;
}

void authentication_clear(struct authentication *auth)
{
    strv_clear(&auth->texts);
}
