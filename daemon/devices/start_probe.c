#include "daemon/devices/start_probe.h"

#include "core/model/clock.h"

bool start_probe_begin(struct start_probe *probe, json_t *request, bool opens_context,
                       struct tenancy *tenancy, struct spawner *spawner, struct error *error) {
    start_probe_end(probe, tenancy);
    json_object_set_new(request, "is_probe", json_true());
    *probe = (struct start_probe){process_start(spawner, MESSAGE_OPEN, request, error),
                                  opens_context, .started_at = clock_now()};
    if (!probe->child)
        return false;
    probe->last_pid = probe->child->pid;
    probe->is_waiting = true;
    return true;
}

void start_probe_proceed(struct start_probe *probe, struct tenancy *tenancy) {
    if (!probe->is_waiting)
        return;
    AUTO_JSON json_t *params = json_pack("{sb}", "opens_context", probe->opens_context);
    process_begin_step(probe->child, "probe", params, false);
    probe->is_waiting = false;
    tenancy->has_probe = probe->opens_context;
}

bool start_probe_poll(struct start_probe *probe, struct tenancy *tenancy, struct error *error) {
    struct message message;
    enum process_event event =
        probe->child ? process_poll(probe->child, &message, error) : PROCESS_QUIET;
    if (event == PROCESS_MESSAGE)
        json_decref(message.payload);
    if (event == PROCESS_LOST || (event == PROCESS_MESSAGE && message.type == MESSAGE_DONE))
        start_probe_end(probe, tenancy);
    if (event != PROCESS_LOST || error->code != ERROR_NOT_READY)
        return event != PROCESS_LOST;
    error_set(&probe->nvml_failure, ERROR_DRIVER, "in a new process, %s", error->message);
    return true;
}

void start_probe_end(struct start_probe *probe, struct tenancy *tenancy) {
    if (probe->child && tenancy->has_probe)
        tenancy_note_ended(tenancy, probe->child->pid);
    tenancy->has_probe = probe->is_waiting = false;
    process_end(probe->child);
    probe->child = NULL;
}

pid_t start_probe_holder(const struct start_probe *probe, struct spawner *spawner) {
    bool exists = probe->child || spawner_lingering_seconds(spawner, probe->last_pid) >= 0;
    return exists ? probe->last_pid : 0;
}
