/* What is known of one device's health. Pure. */
#pragma once

#include "core/judge/fabric.h"
#include "core/judge/sensor_rules.h"
#include "core/result/fault_history.h"

struct peer_id {
    char id[DEVICE_ID_SIZE];
};

/* Checks that have ended in the same way since the last whole one. */
struct streak {
    int64_t checks;
    int64_t first_ms, last_ms;
};

struct record {
    struct findings faults; /* those that are active */
    int64_t attempt_ms;     /* when a check last ended, whatever its verdict; 0 for never */
    int64_t checked_ms;     /* when one last gave a verdict; 0 after an acknowledgement */
    int64_t pass_ms;        /* when one last passed or only warned */

    struct streak errors;         /* the driver gave an error, or the runner was lost */
    struct streak doubts;         /* the device was free, and yet part of it could not be checked */
    enum finding_code last_doubt; /* what the last check of those two streaks met */
    json_t *errors_by_test;       /* a streak for each level of check, which no shorter one ends */

    /* The counts of uncorrected errors that have been reported already; NAN before the first. */
    double ecc_mark, lifetime_ecc_mark;
    double most_links;                               /* peer links ever seen up; or NAN */
    double most_lanes;                               /* of its host link; or NAN */
    bool has_fabric_state;                           /* the driver has given one */
    struct ARRAY_OF(struct peer_id) reachable_peers; /* at any time */
    struct fault_history history;
};

/* As it is stored. NULL gives the record of a new device. */
struct record record_from_json(const json_t *json);
json_t *record_to_json(const struct record *record);
void record_clear(struct record *record);

/* Keeps the finding if its code outlives a job. A latched fault keeps its first report; any other
 * replaces the one of its code and test, unless it is the lesser. Returns whether the device did
 * not have that fault yet. */
bool record_add_fault(struct record *record, const struct finding *finding, int64_t now_ms);

/* A test that has passed. All borrowed. */
struct pass {
    const char *kind;
    const struct measurement *measurement; /* NULL for the kind as a whole */
    const json_t *params;
    bool had_sensors;
};

/* Withdraws the faults that `pass` clears. */
void record_pass_test(struct record *record, const struct pass *pass);

/* A check has ended; with `is_whole`, none of its steps was left in doubt. */
void record_note_check(struct record *record, bool is_whole, int64_t now_ms);

/* A check that was not whole has met this inconclusive finding. An error makes health unknown at
 * once. Any other doubt about the device makes health unknown once it has persisted, since an
 * unseen tenant could explain it. Returns the errors that have persisted, or an empty streak. */
struct streak record_note_doubt(struct record *record, const struct finding *doubt, int64_t now_ms);

/* Whether the code tells of a driver's error or a lost runner. */
bool record_is_error(enum finding_code code);

/* Adds to `findings` what is wrong by these readings, and withdraws what no longer is. */
void record_observe(struct record *record, struct findings *findings, const char *device,
                    const struct readings *readings, struct model_links links);

/* The same for Xids above the number `after` that ask for a restart of the tenant's application.
 * That ends with the tenant, so that the next one is not restarted for it, or after ten minutes. */
void record_observe_tenant(struct record *record, struct findings *findings, const char *device,
                           const struct xid_log *xids, uint64_t after, bool has_tenant,
                           int64_t now_ms);

/* The same for the `peers` of the device's description: a peer that it could reach, and cannot. */
void record_observe_peers(struct record *record, struct findings *findings, const char *device,
                          const json_t *peers);

/* Moves the faults with this code, or with FINDING_ANY all, to the history, and forgets the last
 * check. The error counts so far are not reported again. `note` may be NULL. */
void record_acknowledge(struct record *record, enum finding_code code, const char *note,
                        int64_t now_ms);

/* VERDICT_NONE is `unknown`: no failure, and no check in the last `max_age_seconds` that still
 * counts. */
enum verdict record_verdict(const struct record *record, int64_t now_ms, double max_age_seconds);
