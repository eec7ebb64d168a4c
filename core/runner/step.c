#include "core/runner/step.h"

#include "core/model/clock.h"
#include "core/model/random.h"
#include "core/model/text.h"

#include <assert.h>

#define PROGRESS_INTERVAL_SECONDS 0.05

bool step_ok(struct step *step) {
    for (size_t i = 0; i < step->gpu_count; i++)
        if (!gpu_ok(&step->gpus[i]))
            return false;
    return true;
}

uint32_t step_random(struct step *step) {
    return (uint32_t)(random_at(step->seed, atomic_fetch_add(&step->draws, 1)) >> 32);
}

void step_progress(struct step *step, double fraction) {
    double now = clock_now();
    if (now - step->progress_sent_at < PROGRESS_INTERVAL_SECONDS)
        return;
    step->progress_sent_at = now;
    step->emit(step->context, STEP_PROGRESS, json_number(fraction));
}

void step_measure(struct step *step, struct gpu *gpu, struct measurement measurement) {
    const struct measurement_type *type =
        measurement_type_find(step->kind->measurements, measurement.name);
    assert(type);
    if (!gpu_ok(gpu))
        return;
    measurement.device = gpu->device.id;
    measurement.unit = type->unit;
    step->emit(step->context, STEP_MEASUREMENT, measurement_to_json(&measurement));
}

void step_find(struct step *step, const struct gpu *gpu, enum finding_code code, const char *format,
               ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(message, sizeof message, format, arguments);
    va_end(arguments);
    struct finding finding = {code, gpu ? gpu->device.id : NULL, NULL, message};
    if (step->link) {
        finding.device = step->link->from->device.id;
        finding.peer = step->link->to->device.id;
    }
    step->emit(step->context, STEP_FINDING, finding_to_json(&finding));
}

void step_find_repeatable(struct step *step, const struct gpu *gpu, enum finding_code code,
                          const char *message, const char *kind, json_t *params) {
    AUTO_JSON json_t *repeat =
        json_pack("{ss s[s] so}", "kind", kind, "devices", gpu->device.id, "params", params);
    const struct finding finding = {code, gpu->device.id, .message = message, .repeat = repeat};
    step->emit(step->context, STEP_FINDING, finding_to_json(&finding));
}

void step_detail(struct step *step, const char *key, json_t *value) {
    if (step->link)
        json_object_set_new(step->link->details, key, value);
    else
        step->emit(step->context, STEP_DETAILS, json_pack("{so}", key, value));
}

static void report_error(struct step *step, const struct gpu *gpu) {
    if (gpu->error.code != ERROR_NONE && gpu->error.code != ERROR_STOPPED)
        step_find(step, gpu, finding_code_of_error(gpu->error.code), "%s during %s",
                  gpu->error.message, gpu->activity->stage);
}

bool step_run(struct step *step) {
    step->seed = (uint64_t)json_integer_value(json_object_get(step->params, "seed"));
    for (size_t i = 0; i < step->gpu_count; i++)
        gpu_begin_step(&step->gpus[i], step->kind->name);
    step->kind->run(step);

    bool reached_end = true;
    for (struct gpu *gpu = step->gpus; gpu < step->gpus + step->gpu_count; gpu++) {
        reached_end = reached_end && gpu->error.code == ERROR_NONE;
        report_error(step, gpu);
    }
    for (struct gpu *gpu = step->gpus; gpu < step->gpus + step->gpu_count; gpu++) {
        bool was_ok = gpu->error.code == ERROR_NONE;
        activity_set_stage(gpu->activity, "release");
        gpu_release_to(gpu, NULL);
        if (was_ok)
            report_error(step, gpu);
    }
    return reached_end;
}
