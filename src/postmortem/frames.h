/*
 * Picks the frame of a Python stack to show as the location of a failure: the
 * innermost one in the user's own code or, if there is none, the innermost of
 * all.
 */
#ifndef RANKRUN_POSTMORTEM_FRAMES_H
#define RANKRUN_POSTMORTEM_FRAMES_H

#include <stdbool.h>

/* The best frame so far. Start with zeroes. The caller frees file. */
struct blamed_frame {
    char *file;
    int line;
    bool is_users;
};

enum frame_order {
    INNERMOST_LAST,  /* as in a traceback */
    INNERMOST_FIRST, /* as faulthandler prints them */
};

struct python_frame {
    const char *file, *line;
    const char *function; /* NULL if the row names none */
};

/*
 * Cuts up a row such as: File "train.py", line 9 in main. The frame points into
 * the row. In a traceback's row, line ends with a comma.
 */
bool frames_split_row(char *row, struct python_frame *frame);

bool frames_is_user_code(const char *file);

/* Whether this is a file from which PyTorch calls a backend or the store. */
bool frames_is_c10d_call(const char *file);

/*
 * If a thread whose innermost frame is this one waits for other ranks, returns
 * a name for that wait. Otherwise returns NULL.
 */
const char *frames_name_wait(const struct python_frame *innermost);

/* Applies that to a stack as faulthandler prints it. */
bool frames_stack_waits_for_ranks(const char *text);

/* Makes this frame the blamed one, if it is a better choice. */
void frames_update(struct blamed_frame *blame, const char *file, int line,
                   enum frame_order order);

/* Calls frames_update for each frame of a printed stack. */
void frames_scan(struct blamed_frame *blame, const char *text,
                 enum frame_order order);

#endif
