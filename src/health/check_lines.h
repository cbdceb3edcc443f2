/*
 * How a process that checks the node answers its parent. Each line on its
 * stdout is one of these words, a blank and a text for the user.
 */
#ifndef RANKRUN_HEALTH_CHECK_LINES_H
#define RANKRUN_HEALTH_CHECK_LINES_H

/* Findings. They hold until the next answer. */
#define LINE_GPU "gpu"
#define LINE_INFINIBAND "infiniband"
#define LINE_HEALTH_CHECK "health_check"
#define LINE_FOLDER "folder"

/* Facts about the node. */
#define LINE_DRIVER "driver"
#define LINE_PORTS "ports"
#define LINE_GPU_MODELS "gpu_models"
#define LINE_GPU_NOTE "gpu_note"       /* what only --check shows */
#define LINE_ACTIVE_PORT "active_port" /* one line for each, as mlx5_0:1 */

/*
 * The text is a whole line, which counts if no other comes by the deadline. So
 * a call that never returns can still give a finding.
 */
#define LINE_IF_STUCK "if_stuck"

/* This ends an answer, and has no text. */
#define LINE_DONE "done"
/* This ends an answer too, and says that there is nothing to ask again. */
#define LINE_UNAVAILABLE "unavailable"

/* rankrun-nvml sends these four at any time. */
#define LINE_HARDWARE_XID                               \
    "hardware_xid" /* a finding for the rest of the run \
                    */
#define LINE_PROGRAM_XID "program_xid"
#define LINE_MEMORY_HELD "memory_held" /* by processes that have ended */
#define LINE_MEMORY_FREED "memory_freed"

#endif
