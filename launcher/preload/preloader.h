/*
 * --preload: a Python that imports some modules as the launcher starts, and
 * forks the workers of each attempt. It runs under a keeper of its own. Nothing
 * depends on it once workers have started, and whatever goes wrong before that
 * costs a warning and a fresh start.
 *
 *   rankrun - keeper - preloader - the attempt's keeper - workers
 */
#ifndef RANKRUN_LAUNCHER_PRELOAD_PRELOADER_H
#define RANKRUN_LAUNCHER_PRELOAD_PRELOADER_H

#include "launcher/common/node_context.h"
#include "launcher/keeper/keeper.h"

struct event_base;
struct preloader;

/*
 * Returns NULL if nothing is to be preloaded. It blocks, so call it before the
 * event loop runs.
 */
struct preloader *preloader_create(struct event_base *base,
                                   const struct node_context *node);

/*
 * This blocks, and accepts NULL. Processes that the workers have left running
 * are spared only after a success.
 */
void preloader_destroy(struct preloader *preloader, bool success);

/* Returns the preloader's temporary folder, or NULL if preloader is NULL. */
const char *preloader_folder(const struct preloader *preloader);

/* keeper is the keeper's socket, or -1 if no worker has started. */
typedef void (*preloader_forked_f)(int keeper, void *arg);

/* The job must last until forked is called, which may be at once. */
void preloader_fork(struct preloader *preloader, const struct keeper_job *job,
                    preloader_forked_f forked, void *arg);

/* After this, forked is not called and no worker of that job starts. */
void preloader_cancel(struct preloader *preloader);

#endif
