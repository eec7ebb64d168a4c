#include "daemon/metrics/sensors.h"

#include "core/model/readings.h"
#include "core/model/text.h"
#include "daemon/metrics/exposition.h"

static void write_value(FILE *out, const char *name, const char *id, enum reading_type type,
                        const json_t *value) {
    if (type == READING_THROTTLE_REASONS) {
        for (size_t i = 0; i < THROTTLE_REASON_COUNT; i++)
            exposition_sample(out, name,
                              LABELS({"device", id}, {"reason", throttle_reason_names[i]}),
                              json_has_text(value, throttle_reason_names[i]));
    } else if (type == READING_COMPUTE_MODE) {
        for (size_t i = 0; i < COMPUTE_MODE_COUNT; i++)
            exposition_sample(out, name, LABELS({"device", id}, {"mode", compute_mode_names[i]}),
                              text_equal(json_string_value(value), compute_mode_names[i]));
    } else {
        exposition_sample(out, name, LABELS({"device", id}),
                          type == READING_FLAG ? json_is_true(value) : json_number_value(value));
    }
}

static void write_family(FILE *out, const json_t *devices, const struct reading *reading) {
    bool is_counter = reading->type == READING_COUNTER, has_header = false;
    char name[96];
    text_format(name, sizeof name, "sensor_%s%s", reading->name, is_counter ? "_total" : "");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const json_t *value = json_object_get(json_object_get(device, "sensors"), reading->name);
        if (!value || json_is_null(value))
            continue;
        if (!has_header)
            exposition_family(out, name, is_counter ? "counter" : "gauge", reading->summary);
        has_header = true;
        write_value(out, name, json_get_text(device, "id"), reading->type, value);
    }
}

void sensors_write(FILE *out, const json_t *devices) {
    for (const struct reading *reading = reading_table; reading->name; reading++)
        write_family(out, devices, reading);
}
