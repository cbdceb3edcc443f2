/*
 * The Python process that runs the all-reduces. It imports PyTorch once, and
 * plugins/python/check_all_reduce.py describes its lines.
 */
#ifndef RANKRUN_LAUNCHER_CHECK_WORKER_PYTORCH_H
#define RANKRUN_LAUNCHER_CHECK_WORKER_PYTORCH_H

#include <jansson.h>

#include "src/util/error.h"

struct pytorch {
    int socket; /* -1 if there is no such process */
    int64_t started_ms;
};

/* This does not wait for the imports, so other checks can run meanwhile. */
void pytorch_start(struct pytorch *pytorch, const char *python);

/* Returns the number of GPUs that PyTorch can use, or -1 without PyTorch. */
int pytorch_count_gpus(struct pytorch *pytorch);

/* Takes over the order. Returns the bytes a second of its all-reduce, or -1. */
double pytorch_measure(struct pytorch *pytorch, json_t *order,
                       struct error *error);

#endif
