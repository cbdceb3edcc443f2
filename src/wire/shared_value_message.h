/*
 * Rank 0's launcher keeps the values on which the workers of an attempt agree:
 * see launcher/services/shared_values/service.c. The other launchers' questions
 * and its answers pass through the coordinator.
 */
#ifndef RANKRUN_WIRE_SHARED_VALUE_MESSAGE_H
#define RANKRUN_WIRE_SHARED_VALUE_MESSAGE_H

/* MESSAGE_VALUE_QUESTION, which comes back as MESSAGE_VALUE_ANSWER. */
struct shared_value_message {
    int attempt;
    const char *name;
    int occurrence; /* how often a worker has asked for this name before */
    /*
     * In a question this is the proposal, or NULL to ask for a free port. In an
     * answer it is the value, or NULL if there is none.
     */
    const char *text;
    const char *asker; /* the member's id; the coordinator fills it in */
};

#endif
