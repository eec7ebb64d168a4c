#pragma once

#include "core/model/error.h"

/* Ordered from harmless to worst. A finding's severity is one of these too. */
enum verdict {
    VERDICT_NONE, /* not decided yet; as a severity, "info" */
    VERDICT_UNSUPPORTED,
    VERDICT_PASS,
    VERDICT_WARN,
    VERDICT_INCONCLUSIVE,
    VERDICT_FAIL,
    VERDICT_COUNT
};

const char *verdict_name(enum verdict verdict);   /* NULL for VERDICT_NONE */
enum verdict verdict_from_name(const char *name); /* VERDICT_NONE if unknown */

enum finding_code {
    FINDING_DATA_MISMATCH,
    FINDING_DEVICE_HUNG,
    FINDING_DEVICE_MISSING,
    FINDING_DEVICE_LOST,
    FINDING_ECC_UNCORRECTED,
    FINDING_ECC_CORRECTED,
    FINDING_HARDWARE_XID,
    FINDING_REMAP_PENDING,
    FINDING_REMAP_FAILED,
    FINDING_PEER_LINK_LOST,
    FINDING_PEER_ACCESS_LOST,
    FINDING_LINK_DEGRADED,
    FINDING_THROTTLED,
    FINDING_SLOW_MEMORY,
    FINDING_SLOW_COMPUTE,
    FINDING_SLOW_LINK,
    FINDING_SLOW_PEER_LINK,
    FINDING_NO_REFERENCE,
    FINDING_BASELINE_UNUSED,
    FINDING_NOT_COVERED,
    FINDING_DEVICE_BUSY,
    FINDING_DEVICE_HELD,
    FINDING_DEVICE_SHARED,
    FINDING_NO_DEVICES,
    FINDING_DRIVER_ERROR,
    FINDING_OUT_OF_MEMORY,
    FINDING_RUNNER_LOST,
    FINDING_DEADLINE_EXCEEDED,
    FINDING_CANCELLED,
    FINDING_INTERRUPTED,
    FINDING_NOT_MEASURED,
    FINDING_COVERAGE_SHORT,
    FINDING_OVERHEATED,
    FINDING_THROUGHPUT_SAG,
    FINDING_UNIT_WRONG,
    FINDING_UNIT_SLOW,
    FINDING_UNIT_UNSEEN,
    FINDING_UNITS_INDISTINCT,
    FINDING_NO_DIRECT_ROUTE,
    FINDING_MASK_IGNORED,
    FINDING_DEVICE_LAGS,
    FINDING_SERIALISED,
    FINDING_LINK_SHARED,
    FINDING_UNSUPPORTED,
    FINDING_PART_SKIPPED,
    FINDING_TIMER_UNRELIABLE,
    FINDING_CPU_FALLBACK,
    FINDING_NOT_SAVED,
    FINDING_CODE_COUNT
};

/* All text is borrowed. */
struct finding {
    enum finding_code code;
    const char *device; /* NULL if it concerns every device of its step or job */
    const char *peer;   /* the other end of a link, or NULL */
    const char *message;
    enum verdict severity; /* VERDICT_NONE for the code's own */
    const char *test;      /* the figure that it is about, as the judge names it; or NULL */
};

/* For how long a finding bears on its device's health. */
enum finding_life {
    LIFE_OF_JOB,
    LIFE_UNTIL_PASS, /* of the same test */
    LIFE_OF_STATE,   /* while the sensors show it */
    LIFE_UNTIL_ACKNOWLEDGED,
};

const char *finding_code_name(enum finding_code code);
enum verdict finding_severity(enum finding_code code);
enum finding_life finding_life(enum finding_code code);

/* How an error that ended work on a device is reported. */
enum finding_code finding_code_of_error(enum error_code code);

/* Adds the code's severity and action; a new reference. */
json_t *finding_to_json(const struct finding *finding);

/* Checks `json` and points `finding` into it. */
bool finding_from_json(const json_t *json, struct finding *finding);

/* Appends `finding` with this message to the array `findings`. */
void findings_add(json_t *findings, struct finding finding, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The first in the array with this code, and on `device` unless that is NULL; borrowed. */
const json_t *findings_find(const json_t *findings, enum finding_code code, const char *device);

enum verdict finding_severity_of(const json_t *finding);
