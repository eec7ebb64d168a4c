/* The daemon's end of one child. Nothing here blocks. One thread at a time owns a process. */
#pragma once

#include "core/model/activity.h"
#include "core/wire/wire.h"
#include "daemon/children/spawner.h"

#include <poll.h>

/* Slow driver calls may take this many times --hang-seconds. */
#define SLOW_CALL_FACTOR 6

struct process {
    pid_t pid;
    bool is_ready;      /* it has opened its contexts, or its sensors */
    int error_position; /* after PROCESS_LOST: the device at fault, or -1 if not known */

    /* The rest belongs to process.c. */
    struct spawner *spawner;
    int socket_fd;
    struct child_output *output;
    struct activity_board *board;
    size_t device_count;
    bool is_sensor;
    struct wire_reader reader;
    unsigned answers_due;
    uint32_t ticket; /* of the running step */
    double asked_at, closed_at;
    double polled_at, watched_since; /* the latter restarts after a freeze */
};

/* Takes over `request`, the message that gives the child its role, and adds the system root to it.
 * The log names the child by the request's "driver", its "id", or the ids of its "devices". */
struct process *process_start(struct spawner *spawner, enum message_type type, json_t *request,
                              struct error *error);

/* Frees the process. An idle runner may close its contexts first; any other is killed. */
void process_end(struct process *process);

/* May be called before the runner is ready. A failure shows at the next process_poll. */
void process_begin_step(struct process *process, const char *kind, json_t *params,
                        bool begins_check);
void process_ask_to_stop(struct process *process);

/* Shares sensor readings with the running kind. `position` is among the runner's devices. */
void process_post_readings(struct process *process, unsigned position,
                           const struct readings *readings);

/* For a sensor child, which also sends samples unasked. */
void process_ask_for_sample(struct process *process, bool is_fast);

enum process_event {
    PROCESS_QUIET,
    PROCESS_MESSAGE,
    PROCESS_LOST, /* it failed, died, stalled or broke the protocol; call process_end */
};

enum process_event process_poll(struct process *process, struct message *message,
                                struct error *error);

/* Sets two entries for poll(2). Stalls only show with time, so the wait must be bounded. */
void process_watch(const struct process *process, struct pollfd watch[2]);

/* For a message: "in clFinish for 3.2 s during the read test". */
void process_describe_activity(const struct process *process, char *out, size_t size);

/* The same for work that is being stopped. It names a call only if that is slow to return, so that
 * a cancel does not read as a driver's error. */
void process_describe_work(const struct process *process, char *out, size_t size);

/* Whether a driver call has lasted so long that it can be assumed to use no shared resource. */
bool process_is_stalling(const struct process *process);
