#include "daemon/children/process.h"

#include "core/model/allocate.h"
#include "core/model/clock.h"
#include "core/model/random.h"
#include "core/model/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_GRACE_SECONDS 1.0

/* A dying process closes its socket a little before its exit status can be had. */
#define STATUS_WAIT_SECONDS 0.5

#define STALLING_SECONDS 2.0

/* A gap this long between polls means that the daemon was frozen, and perhaps the child too. The
 * child then gets THAW_SECONDS to make progress before it can be called stalled. */
#define FROZEN_SECONDS 1.0
#define THAW_SECONDS 0.5

static void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static int map_board(struct process *process) {
    int fd = memfd_create("gpudiagd-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *board = MAP_FAILED;
    /* Sealed, because a child that shrank the file could fault the daemon. */
    if (fd >= 0 && ftruncate(fd, sizeof *process->board) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        board = mmap(NULL, sizeof *process->board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        close_fd(&fd);
    else
        process->board = board;
    return fd;
}

/* For the log: "runner 1234 for GPU-...". */
static struct child_output *open_output(int fd, pid_t pid, enum message_type type,
                                        const json_t *request) {
    const char *role = type == MESSAGE_DISCOVER ? "discovery"
                       : type == MESSAGE_SENSE  ? "sensor"
                                                : "runner";
    const char *single = json_get_text(request, type == MESSAGE_DISCOVER ? "driver" : "id");
    char subject[400], name[sizeof subject + 32];
    size_t index;
    json_t *device;
    text_copy(subject, sizeof subject, single ? single : "");
    json_array_foreach (json_object_get(request, "devices"), index, device)
        text_append(subject, sizeof subject, ", ", json_get_text(device, "id"));
    text_format(name, sizeof name, "%s %d for %s", role, (int)pid, subject);
    return child_output_new(fd, name);
}

/* Both ends of the pipe are non-blocking, so that printing never stalls a driver. */
static bool spawn(struct process *process, enum message_type type, const json_t *request,
                  struct error *error) {
    int sockets[2] = {-1, -1}, output[2] = {-1, -1}, board_fd = map_board(process);
    if (board_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(output, O_CLOEXEC | O_NONBLOCK) != 0 || fcntl(sockets[0], F_SETFL, O_NONBLOCK) != 0)
        error_set(error, ERROR_CHILD_LOST, "cannot prepare a process: %m");
    else
        process->pid = spawner_start(process->spawner, sockets[1], board_fd, output[1], error);
    process->socket_fd = sockets[0];
    if (process->pid > 0)
        process->output = open_output(output[0], process->pid, type, request);
    else
        close_fd(&output[0]);
    close_fd(&sockets[1]);
    close_fd(&output[1]);
    close_fd(&board_fd);
    return process->pid > 0;
}

static void send_message(struct process *process, enum message_type type, json_t *payload) {
    struct error ignored = {0};
    if (!wire_send(process->socket_fd, type, payload, &ignored))
        shutdown(process->socket_fd, SHUT_RDWR);
}

static void ask(struct process *process, enum message_type type, json_t *request) {
    process->answers_due++;
    process->asked_at = clock_now();
    send_message(process, type, request);
}

struct process *process_start(struct spawner *spawner, enum message_type type, json_t *request,
                              struct error *error) {
    AUTO_JSON json_t *owned = request;
    struct process *process = allocate(1, sizeof *process);
    process->spawner = spawner;
    process->polled_at = clock_now();
    process->is_sensor = type == MESSAGE_SENSE;
    process->device_count = MAX(json_array_size(json_object_get(owned, "devices")), 1);
    if (!spawn(process, type, owned, error)) {
        process_end(process);
        return NULL;
    }
    json_object_set_new(owned, "system_root", json_text(spawner_config(spawner)->system_root));
    ask(process, type, json_incref(owned));
    return process;
}

void process_end(struct process *process) {
    if (!process)
        return;
    if (process->pid > 0) {
        process_ask_to_stop(process);
        spawner_dismiss(process->spawner, process->pid, process->output,
                        process->answers_due || process->is_sensor ? 0 : EXIT_GRACE_SECONDS);
    }
    close_fd(&process->socket_fd);
    if (process->board)
        munmap(process->board, sizeof *process->board);
    wire_reader_clear(&process->reader);
    free(process);
}

void process_begin_step(struct process *process, const char *kind, json_t *params,
                        bool begins_check) {
    process->ticket = (uint32_t)random_fresh();
    ask(process, MESSAGE_STEP,
        json_pack("{ss sO sb sI}", "kind", kind, "params", params, "begins_check", begins_check,
                  "ticket", (json_int_t)process->ticket));
}

void process_ask_to_stop(struct process *process) {
    atomic_store(&process->board->stop, true);
}

void process_post_readings(struct process *process, unsigned position,
                           const struct readings *readings) {
    activity_post_readings(&process->board->devices[position], readings);
}

void process_ask_for_sample(struct process *process, bool is_fast) {
    send_message(process, MESSAGE_SAMPLE, json_pack("{sb}", "fast", is_fast));
}

void process_watch(const struct process *process, struct pollfd watch[2]) {
    watch[0] = (struct pollfd){process->closed_at > 0 ? -1 : process->socket_fd, POLLIN, 0};
    watch[1] = (struct pollfd){child_output_fd(process->output), POLLIN, 0};
}

/* The driver call that has lasted longest or, with none in progress, the latest sign of life. */
static struct activity_view current_activity(const struct process *process) {
    struct activity_view chosen = activity_read(&process->board->devices[0]);
    for (size_t i = 1; i < process->device_count; i++) {
        struct activity_view view = activity_read(&process->board->devices[i]);
        if (*view.call ? !*chosen.call || view.since < chosen.since
                       : !*chosen.call && view.since > chosen.since)
            chosen = view;
    }
    return chosen;
}

static void describe(struct activity_view view, char *out, size_t size) {
    const char *stage = *view.stage ? view.stage : "start-up";
    double seconds = clock_now() - view.since;
    if (*view.call && seconds >= 1)
        text_format(out, size, "in %s for %.1f s during %s", view.call, seconds, stage);
    else if (*view.call)
        text_format(out, size, "in %s during %s", view.call, stage);
    else
        text_format(out, size, "during %s", stage);
}

void process_describe_activity(const struct process *process, char *out, size_t size) {
    describe(current_activity(process), out, size);
}

void process_describe_work(const struct process *process, char *out, size_t size) {
    struct activity_view view = current_activity(process);
    if (clock_now() - view.since < 1)
        *view.call = '\0';
    describe(view, out, size);
}

bool process_is_stalling(const struct process *process) {
    struct activity_view view = current_activity(process);
    double limit = STALLING_SECONDS * (view.pace == CALL_SHORT ? 1 : SLOW_CALL_FACTOR);
    return *view.call && clock_now() - view.since >= limit;
}

/* A runner that a signal has stopped inside a call would be taken for a hung device. */
static bool check_running(const struct process *process, struct error *error) {
    siginfo_t status = {0};
    char activity[256];
    if (!process->is_sensor)
        waitid(P_PID, (id_t)process->pid, &status, WSTOPPED | WNOHANG | WNOWAIT);
    if (status.si_pid == 0)
        return true;
    process_describe_activity(process, activity, sizeof activity);
    return error_set(error, ERROR_CHILD_LOST, "the process was stopped by signal %d %s",
                     status.si_status, activity);
}

static bool has_been_watched(struct process *process) {
    double now = clock_now();
    if (now - process->polled_at > FROZEN_SECONDS)
        process->watched_since = now;
    process->polled_at = now;
    return now - process->watched_since >= THAW_SECONDS;
}

static bool check_stall(struct process *process, struct error *error) {
    double limit = spawner_config(process->spawner)->hang_seconds;
    double slow_limit = limit * SLOW_CALL_FACTOR;
    char activity[256];
    for (size_t i = 0; i < process->device_count; i++) {
        struct activity_view view = activity_read(&process->board->devices[i]);
        if (!*view.call ||
            clock_now() - view.since < (view.pace == CALL_SHORT ? limit : slow_limit))
            continue;
        /* A stall while the drivers of several devices load cannot be attributed to one. */
        bool is_attributable = process->device_count == 1 || process->is_ready;
        describe(view, activity, sizeof activity);
        process->error_position = is_attributable ? (int)i : -1;
        return error_set(error, is_attributable ? ERROR_DEVICE_HUNG : ERROR_CHILD_LOST,
                         "the driver stalled %s", activity);
    }
    struct activity_view view = current_activity(process);
    if (!process->answers_due || clock_now() - MAX(view.since, process->asked_at) < slow_limit)
        return true;
    describe(view, activity, sizeof activity);
    return error_set(error, ERROR_CHILD_LOST, "the process gave no sign of life for %.0f s %s",
                     slow_limit, activity);
}

static bool check_exit(struct process *process, struct error *error) {
    siginfo_t status = {0};
    char cause[64] = "closed its socket", activity[256];
    waitid(P_PID, (id_t)process->pid, &status, WEXITED | WNOHANG | WNOWAIT);
    if (status.si_pid == 0 && clock_now() - process->closed_at < STATUS_WAIT_SECONDS)
        return true;
    if (status.si_pid != 0 && status.si_code == CLD_EXITED)
        text_format(cause, sizeof cause, "exited with status %d", status.si_status);
    else if (status.si_pid != 0)
        text_format(cause, sizeof cause, "died of signal %d (%s)", status.si_status,
                    strsignal(status.si_status));
    const char *last_line = child_output_last_line(process->output);
    process_describe_activity(process, activity, sizeof activity);
    return error_set(error, ERROR_CHILD_LOST, "the process %s %s%s%s", cause, activity,
                     *last_line ? "; its last output: " : "", last_line);
}

/* Keeps count of the answers, and turns the child's own failure into an error. */
static bool accept_message(struct process *process, const struct message *message,
                           struct error *error) {
    if (message->type == MESSAGE_FAILED && error_from_json(message->payload, error)) {
        json_int_t position = json_integer_value(json_object_get(message->payload, "position"));
        if (position >= 0 && position < (json_int_t)process->device_count)
            process->error_position = (int)position;
        return false;
    }
    if (process->is_sensor && process->is_ready && message->type > MESSAGE_DONE)
        return true;
    if (!process->answers_due || message->type < MESSAGE_DEVICES || message->type > MESSAGE_DONE ||
        message->type == MESSAGE_FAILED || process->is_ready != (message->type > MESSAGE_FAILED))
        return error_set(error, ERROR_CHILD_LOST, "the process sent a message out of turn");
    /* After an extra MESSAGE_DONE, each step would be judged by the results of the one before. */
    if (message->type == MESSAGE_DONE &&
        json_get_number(message->payload, "ticket") != process->ticket)
        return error_set(error, ERROR_CHILD_LOST, "the process ended a step that it was not given");
    if (message->type == MESSAGE_READY)
        process->is_ready = true;
    if (message->type == MESSAGE_DONE)
        atomic_store(&process->board->stop, false);
    if (message->type == MESSAGE_DONE || message->type < MESSAGE_FAILED)
        process->answers_due--;
    return true;
}

enum process_event process_poll(struct process *process, struct message *message,
                                struct error *error) {
    bool is_healthy = true, is_watched = has_been_watched(process);
    process->error_position = -1;
    child_output_read(process->output);
    switch (wire_receive(&process->reader, process->socket_fd, message)) {
    case WIRE_MESSAGE:
        if (accept_message(process, message, error))
            return PROCESS_MESSAGE;
        json_decref(message->payload);
        is_healthy = false;
        break;
    case WIRE_PENDING:
        is_healthy = check_running(process, error) && (!is_watched || check_stall(process, error));
        break;
    case WIRE_CLOSED:
        if (process->closed_at == 0)
            process->closed_at = clock_now();
        is_healthy = check_exit(process, error);
        break;
    case WIRE_GARBAGE:
        is_healthy = error_set(error, ERROR_CHILD_LOST, "the process sent something unreadable");
        break;
    }
    if (is_healthy)
        return PROCESS_QUIET;
    process->answers_due++; /* so that process_end kills it at once */
    return PROCESS_LOST;
}
