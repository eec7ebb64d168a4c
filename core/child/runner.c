#include "core/child/first_launch.h"
#include "core/child/prepare.h"
#include "core/child/roles.h"
#include "core/gpu/discovery/listing.h"
#include "core/kinds/kinds.h"
#include "core/model/allocate.h"
#include "core/model/text.h"
#include "core/runner/step.h"
#include "core/sensors/other_cards.h"
#include "core/sensors/source.h"
#include "core/topology/numa.h"

#include <pthread.h>
#include <sys/resource.h>

#define PRIORITY_GAIN 10

struct runner {
    struct child *child;
    struct gpu *gpus;
    size_t gpu_count;
    bool is_probe;
    json_t *probe_step;        /* what a start probe was told once it had found its device */
    json_t *placement;         /* NULL with several devices: they may be on different NUMA nodes */
    pthread_mutex_t send_lock; /* a step may report from a thread per device */
};

/* The drivers of `devices`, each once. */
static json_t *list_drivers(const json_t *devices) {
    AUTO_JSON json_t *seen = json_object();
    json_t *drivers = json_array();
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *driver = json_get_text(json_array_get(devices, i), "driver");
        if (!json_object_get(seen, driver))
            json_array_append_new(drivers, json_string(driver));
        json_object_set_new(seen, driver, json_true());
    }
    return drivers;
}

/* NVIDIA's driver opens every card that it can see, and a hung one would stall this runner too. */
static void hide_other_devices(const json_t *devices) {
    char visible[MAX_DEVICES * DEVICE_ID_SIZE] = "";
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        if (json_integer_value(json_object_get(device, "vendor_id")) != VENDOR_NVIDIA)
            continue;
        if (!json_get_text(device, "uuid"))
            return;
        text_append(visible, sizeof visible, ",", json_get_text(device, "uuid"));
    }
    if (*visible)
        setenv("CUDA_VISIBLE_DEVICES", visible, 1);
}

static const struct listed_device *find_listed(const struct listing *listing,
                                               const json_t *device) {
    for (size_t i = 0; i < listing->count; i++) {
        const json_t *description = listing->devices[i].description;
        if (text_equal(json_get_text(description, "id"), json_get_text(device, "id")) &&
            json_equal(json_object_get(description, "platform"),
                       json_object_get(device, "platform")))
            return &listing->devices[i];
    }
    return NULL;
}

/* The daemon chooses the moment for a probe's context, so that it disturbs no measurement. */
static bool await_probe_step(struct runner *runner) {
    struct message message;
    if (!child_send(runner->child, MESSAGE_READY, json_null()) ||
        !child_receive(runner->child, &message))
        return false;
    runner->probe_step = message.payload;
    return true;
}

/* A driver spins while it waits for a GPU. If that thread has to share a core, the GPU idles for
 * half of the time. Without the right to a higher priority, jobs on a busy host only take longer.
 */
static void raise_priority(const struct listed_device *listed) {
    if (!text_equal(json_get_text(listed->description, "type"), "cpu"))
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - PRIORITY_GAIN);
}

static bool open_device(struct runner *runner, const struct listing *listing, const json_t *device,
                        unsigned position) {
    struct child *child = runner->child;
    struct gpu *gpu = &runner->gpus[position];
    const struct listed_device *listed = find_listed(listing, device);
    child->error_position = position;
    if (!listed && listing->trouble.code != ERROR_NONE)
        return error_set(&child->error, ERROR_DRIVER, "its driver failed during discovery: %s",
                         listing->trouble.message);
    if (!listed)
        return error_set(&child->error, ERROR_DEVICE_MISSING,
                         "its driver no longer lists the device");
    if (position == 0)
        raise_priority(listed);
    if (runner->is_probe && !await_probe_step(runner))
        return false;
    if (json_is_false(
            json_object_get(json_object_get(runner->probe_step, "params"), "opens_context")))
        return true;
    if (gpu_open(gpu, listed, child->board, position) && (runner->is_probe || probe_context(gpu)))
        return true;
    return error_set(&child->error, gpu->error.code, "%s during %s", gpu->error.message,
                     gpu->activity->stage);
}

static bool open_devices(struct runner *runner, const json_t *request) {
    struct child *child = runner->child;
    const json_t *devices = json_object_get(request, "devices");
    const char *system_root = json_get_text(request, "system_root");
    /* Before the driver starts its threads and allocates its staging memory. */
    if (runner->gpu_count == 1) {
        struct numa_place place =
            numa_locate(system_root, json_get_text(json_array_get(devices, 0), "pci_address"));
        runner->placement = numa_bind(&place);
    }
    hide_other_devices(devices);
    /* NVIDIA's context opens sooner with fewer channels. */
    if (runner->is_probe)
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);

    AUTO_JSON json_t *drivers = list_drivers(devices);
    struct listing listing;
    struct error cause = {0};
    bool opened = listing_load(&listing, drivers, system_root, &child->board->devices[0], &cause) ||
                  error_set(&child->error, cause.code, "its driver failed: %s", cause.message);
    for (unsigned i = 0; opened && i < runner->gpu_count; i++)
        opened = open_device(runner, &listing, json_array_get(devices, i), i);
    listing_clear(&listing);
    return opened;
}

/* Jobs need NVML too: NCCL does not start without it. */
static bool try_nvml(struct child *child, const json_t *request) {
    const json_t *device = json_array_get(json_object_get(request, "devices"), 0);
    struct error cause = {0};
    if (!json_is_true(json_object_get(request, "starts_nvml")))
        return true;
    if (json_is_true(json_object_get(request, "shut_out_others")))
        other_cards_shut_out(json_get_text(request, "system_root"),
                             json_get_text(device, "device_file"));
    return nvml_starts(&child->board->devices[0], &cause) ||
           error_set(&child->error, ERROR_NOT_READY, "%s", cause.message);
}

static void emit(void *context, enum step_output output, json_t *value) {
    static const enum message_type types[] = {
        [STEP_PROGRESS] = MESSAGE_PROGRESS,
        [STEP_MEASUREMENT] = MESSAGE_MEASUREMENT,
        [STEP_FINDING] = MESSAGE_FINDING,
        [STEP_DETAILS] = MESSAGE_DETAILS,
    };
    struct runner *runner = context;
    pthread_mutex_lock(&runner->send_lock);
    child_send(runner->child, types[output], value);
    pthread_mutex_unlock(&runner->send_lock);
}

static bool send_done(struct child *child, const json_t *step, bool reached_end) {
    return child_send(child, MESSAGE_DONE,
                      json_pack("{sb sO?}", "reached_end", reached_end, "ticket",
                                json_object_get(step, "ticket")));
}

static bool run_step(struct runner *runner, const struct message *message) {
    struct child *child = runner->child;
    struct step step = {
        .kind = kind_find(json_get_text(message->payload, "kind")),
        .params = json_object_get(message->payload, "params"),
        .gpus = runner->gpus,
        .gpu_count = runner->gpu_count,
        .emit = emit,
        .context = runner,
    };
    if (message->type != MESSAGE_STEP || !step.kind)
        return error_set(&child->error, ERROR_CHILD_LOST, "the runner was sent no step it knows");
    if (runner->placement)
        step_detail(&step, "placement", json_incref(runner->placement));
    bool reached_end = step_run(&step);
    /* A result that could not be sent may have been the finding that fails the step. */
    return child->error.code == ERROR_NONE && send_done(child, message->payload, reached_end);
}

static bool serve(struct runner *runner, bool prepares) {
    /* On a CPU the compiler would take cores from another device's measurements. */
    bool builds_ahead =
        prepares && runner->gpu_count == 1 && runner->gpus->device.type != DEVICE_CPU;
    struct preparation preparation = {builds_ahead ? runner->gpus : NULL};
    struct message message;
    bool succeeded = child_send(runner->child, MESSAGE_READY, json_null());
    while (succeeded) {
        prepare_while_idle(&preparation);
        if (!child_receive(runner->child, &message))
            break;
        if (json_is_true(json_object_get(message.payload, "begins_check")))
            prepare_check(&preparation);
        succeeded = run_step(runner, &message);
        json_decref(message.payload);
    }
    return succeeded;
}

bool role_run(struct child *child, const json_t *request) {
    struct runner runner = {.child = child,
                            .gpu_count = json_array_size(json_object_get(request, "devices")),
                            .is_probe = json_is_true(json_object_get(request, "is_probe")),
                            .send_lock = PTHREAD_MUTEX_INITIALIZER};
    if (runner.gpu_count == 0 || runner.gpu_count > MAX_DEVICES)
        return error_set(&child->error, ERROR_CHILD_LOST, "the runner was given no devices");
    runner.gpus = allocate(runner.gpu_count, sizeof *runner.gpus);
    bool succeeded =
        open_devices(&runner, request) && try_nvml(child, request) &&
        (runner.is_probe ? send_done(child, runner.probe_step, true)
                         : serve(&runner, !json_is_false(json_object_get(request, "prepares"))));
    for (size_t i = 0; i < runner.gpu_count; i++)
        gpu_close(&runner.gpus[i]);
    free(runner.gpus);
    json_decref(runner.placement);
    json_decref(runner.probe_step);
    return succeeded;
}
