#include "core/judge/record.h"

#include "core/judge/expectation.h"
#include "core/judge/judge.h"
#include "core/judge/test_name.h"
#include "core/model/clock.h"
#include "core/model/text.h"

#include <math.h>

#define PERSISTENT_CHECKS 3
#define PERSISTENT_MS 60000
#define APPLICATION_XID_MS 600000

static bool has_reached(const struct record *record, const char *id) {
    ARRAY_EACH (peer, &record->reachable_peers)
        if (text_equal(peer->id, id))
            return true;
    return false;
}

static void note_reached(struct record *record, const char *id) {
    if (!has_reached(record, id))
        text_copy(ARRAY_ADD(&record->reachable_peers)->id, DEVICE_ID_SIZE, id);
}

static struct streak streak_from_json(const json_t *json) {
    return (struct streak){json_integer_value(json_object_get(json, "checks")),
                           json_integer_value(json_object_get(json, "first_ms")),
                           json_integer_value(json_object_get(json, "last_ms"))};
}

static json_t *streak_to_json(struct streak streak) {
    return streak.checks == 0
               ? NULL
               : json_pack("{sI sI sI}", "checks", (json_int_t)streak.checks, "first_ms",
                           (json_int_t)streak.first_ms, "last_ms", (json_int_t)streak.last_ms);
}

struct record record_from_json(const json_t *json) {
    const json_t *marks = json_object_get(json, "marks");
    struct record record = {
        .attempt_ms = json_integer_value(json_object_get(json, "attempt_ms")),
        .checked_ms = json_integer_value(json_object_get(json, "checked_ms")),
        .pass_ms = json_integer_value(json_object_get(json, "pass_ms")),
        .errors = streak_from_json(json_object_get(json, "errors")),
        .doubts = streak_from_json(json_object_get(json, "doubts")),
        .errors_by_test = json_deep_copy(json_object_get(json, "errors_by_test")),
        .ecc_mark = json_get_number(marks, "ecc_uncorrected"),
        .lifetime_ecc_mark = json_get_number(marks, "lifetime_ecc_uncorrected"),
        .most_links = json_get_number(marks, "nvlinks_active"),
        .most_lanes = json_get_number(marks, "pcie_width"),
        .has_fabric_state = json_is_true(json_object_get(marks, "fabric_state")),
        .history = fault_history_from_json(json_object_get(json, "history")),
    };
    const char *id;
    json_t *value;
    enum finding_code last_doubt = finding_code_from_name(json_get_text(json, "last_doubt"));
    record.last_doubt = last_doubt == FINDING_ANY ? FINDING_NOT_MEASURED : last_doubt;
    findings_read(&record.faults, json_object_get(json, "faults"));
    json_object_foreach (json_object_get(json, "peers"), id, value)
        note_reached(&record, id);
    return record;
}

json_t *record_to_json(const struct record *record) {
    json_t *peers = json_object();
    ARRAY_EACH (peer, &record->reachable_peers)
        json_object_set_new(peers, peer->id, json_true());
    bool is_in_doubt = record->errors.checks + record->doubts.checks > 0;
    return json_pack(
        "{so sI sI sI s{so so so so sb} so so* so* ss* sO* so*}", "faults",
        findings_to_json(&record->faults), "attempt_ms", (json_int_t)record->attempt_ms,
        "checked_ms", (json_int_t)record->checked_ms, "pass_ms", (json_int_t)record->pass_ms,
        "marks", "ecc_uncorrected", json_number(record->ecc_mark), "lifetime_ecc_uncorrected",
        json_number(record->lifetime_ecc_mark), "nvlinks_active", json_number(record->most_links),
        "pcie_width", json_number(record->most_lanes), "fabric_state", record->has_fabric_state,
        "peers", peers, "errors", streak_to_json(record->errors), "doubts",
        streak_to_json(record->doubts), "last_doubt",
        is_in_doubt ? finding_code_name(record->last_doubt) : NULL, "history", record->history.json,
        "errors_by_test", json_deep_copy(record->errors_by_test));
}

void record_clear(struct record *record) {
    findings_clear(&record->faults);
    free(record->reachable_peers.items);
    json_decref(record->errors_by_test);
    fault_history_clear(&record->history);
}

static bool is_same_test(const struct finding *a, const struct finding *b) {
    return text_same(a->test, b->test) && text_same(a->peer, b->peer) &&
           (!a->peer || text_same(a->device, b->device));
}

static const struct finding *find_fault(const struct record *record,
                                        const struct finding *finding) {
    ARRAY_EACH (fault, &record->faults)
        if (fault->code == finding->code &&
            (finding_life(fault->code) != LIFE_UNTIL_PASS || is_same_test(fault, finding)))
            return fault;
    return NULL;
}

static const json_t *params_of(const struct finding *fault) {
    return json_object_get(fault->repeat, "params");
}

/* A burn clears a fault only if it is as long, and its temperature limit no higher, than the burn
 * that found it. */
static bool is_as_hard(const json_t *now, const json_t *then) {
    double limit = json_get_number(now, "max_temperature_celsius");
    double old_limit = json_get_number(then, "max_temperature_celsius");
    return !(json_get_number(now, "duration_seconds") <
             json_get_number(then, "duration_seconds")) &&
           (isnan(old_limit) ? isnan(limit) : limit <= old_limit);
}

/* Replacing the old fault must not make it milder, or easier to clear. */
static bool may_replace(const struct finding *finding, const struct finding *old) {
    if (finding_life(old->code) != LIFE_UNTIL_PASS)
        return finding_life(old->code) != LIFE_UNTIL_ACKNOWLEDGED;
    if (finding_severity(finding) != finding_severity(old))
        return finding_severity(finding) > finding_severity(old);
    return is_as_hard(params_of(finding), params_of(old)) &&
           (finding->clears_at > 0 || old->clears_at == 0);
}

/* A fault is reported many times: at every sample, by each step of a job, and by both. */
static bool is_another_occurrence(const struct record *record, const struct finding *finding,
                                  bool is_active) {
    const struct finding *last = findings_find(&record->history.latest, finding->code, NULL);
    switch (finding->code) {
    case FINDING_HARDWARE_XID:
    case FINDING_UNKNOWN_XID:
    case FINDING_ECC_UNCORRECTED:
        return !finding->job; /* the sensors report each event once */
    case FINDING_DEVICE_HUNG:
    case FINDING_DEVICE_MISSING:
    case FINDING_DEVICE_LOST:
        return !is_active;
    default:
        return finding->job ? !last || !text_equal(last->job, finding->job) : !is_active;
    }
}

bool record_add_fault(struct record *record, const struct finding *finding, int64_t now_ms) {
    if (finding_life(finding->code) == LIFE_OF_JOB)
        return false;
    const struct finding *old = find_fault(record, finding);
    struct timestamp now = timestamp_format(now_ms);
    struct finding fault = *finding;
    if (!finding->since && finding_severity(finding) != VERDICT_NONE &&
        is_another_occurrence(record, finding, old != NULL))
        fault_history_count(&record->history, &fault, now_ms);
    fault.since = old ? old->since : now.text;
    /* A later report may be against neighbours that have slowed down too. */
    if (old && old->clears_at > 0)
        fault.clears_at = old->clears_at;
    if (!old)
        findings_append(&record->faults, &fault);
    else if (may_replace(finding, old))
        findings_replace(&record->faults, (size_t)(old - record->faults.items), &fault);
    return !old;
}

/* A device's own past cannot excuse it: it may have been slow all along. */
static enum reference outside_reference(const struct measurement *m) {
    return m->expected_from == REFERENCE_HISTORY ? m->outside_from : m->expected_from;
}

/* Whether it stays where it is when cards slow down. */
static bool is_fixed(enum reference reference) {
    return reference == REFERENCE_BASELINE || reference == REFERENCE_MODEL ||
           reference == REFERENCE_ARCHITECTURE;
}

/* Without a fixed reference, the speed must be nearer to the expected value than to the slow one
 * that raised the fault. */
static bool is_fast_enough(const struct measurement *m, const struct finding *fault) {
    return !m || fault->clears_at == 0 || is_fixed(outside_reference(m)) ||
           !value_is_better(fault->clears_at, m->value, m->unit);
}

/* Slowness that failed without a value to clear it was held against the hardware's limit, which the
 * sensors give. */
static bool needs_sensors(const struct finding *fault, const struct measurement *m) {
    enum finding_code code = fault->code;
    if (code == FINDING_SLOW_MEMORY || code == FINDING_SLOW_COMPUTE)
        return fault->clears_at == 0 && finding_severity(fault) == VERDICT_FAIL && m &&
               !is_fixed(outside_reference(m));
    return code == FINDING_OVERHEATED || code == FINDING_THROTTLED || code == FINDING_LINK_DEGRADED;
}

void record_pass_test(struct record *record, const struct pass *pass) {
    const struct measurement *m = pass->measurement;
    struct test_name name = test_name_of(m ? m : &(struct measurement){pass->kind});
    const struct finding passed = {
        .device = m ? m->device : NULL, .peer = m ? m->peer : NULL, .test = name.text};
    json_object_del(record->errors_by_test, name.text);
    for (size_t i = record->faults.count; i-- > 0;) {
        const struct finding *fault = &record->faults.items[i];
        /* A card that was slow with all of its peers has one fault for them all. */
        bool covers_pair = fault->code == FINDING_SLOW_PEER_LINK && !fault->peer &&
                           text_same(fault->test, passed.test);
        if (finding_life(fault->code) == LIFE_UNTIL_PASS &&
            (covers_pair || is_same_test(fault, &passed)) && is_fast_enough(m, fault) &&
            (pass->had_sensors || !needs_sensors(fault, m)) &&
            is_as_hard(pass->params, params_of(fault)))
            findings_remove(&record->faults, i);
    }
}

void record_note_check(struct record *record, bool is_whole, int64_t now_ms) {
    record->attempt_ms = now_ms;
    if (!is_whole)
        return;
    record->checked_ms = now_ms;
    record->errors = record->doubts = (struct streak){0};
    if (judge_findings(&record->faults, NULL) != VERDICT_FAIL)
        record->pass_ms = now_ms;
}

static void extend(struct streak *streak, int64_t now_ms) {
    if (streak->checks++ == 0 || now_ms < streak->first_ms)
        streak->first_ms = now_ms;
    streak->last_ms = now_ms;
}

static bool has_persisted(struct streak streak) {
    return streak.checks >= PERSISTENT_CHECKS && streak.last_ms - streak.first_ms >= PERSISTENT_MS;
}

bool record_is_error(enum finding_code code) {
    return code == FINDING_DRIVER_ERROR || code == FINDING_RUNNER_LOST;
}

static struct streak extend_errors_of(struct record *record, const char *test, int64_t now_ms) {
    if (!record->errors_by_test)
        record->errors_by_test = json_object();
    struct streak streak = streak_from_json(json_object_get(record->errors_by_test, test));
    extend(&streak, now_ms);
    json_object_set_new(record->errors_by_test, test, streak_to_json(streak));
    return streak;
}

struct streak record_note_doubt(struct record *record, const struct finding *doubt,
                                int64_t now_ms) {
    enum finding_code code = doubt->code;
    if (code == FINDING_OUT_OF_MEMORY || code == FINDING_NOT_MEASURED ||
        code == FINDING_COVERAGE_SHORT || code == FINDING_UNIT_UNSEEN ||
        code == FINDING_DEADLINE_EXCEEDED) {
        record->last_doubt = code;
        extend(&record->doubts, now_ms);
    }
    if (!record_is_error(code))
        return (struct streak){0};
    record->last_doubt = code;
    extend(&record->errors, now_ms);
    struct streak of_level = extend_errors_of(record, doubt->test, now_ms);
    if (has_persisted(record->errors))
        return record->errors;
    return has_persisted(of_level) ? of_level : (struct streak){0};
}

/* Returns by how much `count` is above the mark, and moves the mark there. A count that has no
 * mark, or is below it because it was reset, is measured from `first_mark`. */
static double rise_above(double *mark, double count, double first_mark) {
    double rise = count - (count >= *mark ? *mark : first_mark);
    *mark = isnan(count) ? *mark : count;
    return rise;
}

static void withdraw(struct record *record, enum finding_code code) {
    for (size_t i = record->faults.count; i-- > 0;)
        if (record->faults.items[i].code == code)
            findings_remove(&record->faults, i);
}

/* A reading that has become unknown withdraws nothing. */
static void withdraw_fixed(struct record *record, const struct findings *present,
                           const struct readings *readings) {
    bool hides_fabric =
        record->has_fabric_state && isnan(readings->fabric_state) && fabric_links_up(readings) > 0;
    const struct {
        enum finding_code code;
        double reading;
    } states[] = {
        {FINDING_REMAP_PENDING, readings->remap_pending},
        {FINDING_REMAP_FAILED, readings->remap_failed},
        {FINDING_PEER_LINK_LOST, fabric_links_up(readings)},
        {FINDING_FABRIC_FAULT,
         hides_fabric ? NAN : fmax(fabric_links_up(readings), readings->needs_peer_drain)}};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (!isnan(states[i].reading) && !findings_find(present, states[i].code, NULL))
            withdraw(record, states[i].code);
}

/* Whether NVLink bridges can explain cards without links. Bridges join cards in pairs and may leave
 * some out, while a baseboard links all. */
static bool may_lack_bridge(struct model_links links) {
    return links.linked % 2 == 0 && (links.linked <= 2 || links.unlinked >= links.linked);
}

void record_observe(struct record *record, struct findings *findings, const char *device,
                    const struct readings *readings, struct model_links links) {
    /* Errors since the driver was loaded count even in the first sample, because the bad memory is
     * still in use. Lifetime errors count only when they rise, which they may do while no daemon
     * runs. */
    double recent = rise_above(&record->ecc_mark, readings->ecc_uncorrected, 0);
    double lifetime =
        rise_above(&record->lifetime_ecc_mark, readings->lifetime_ecc_uncorrected, NAN);
    sensor_rules_of_ecc(findings, device, fmax(recent, lifetime));
    record->most_lanes = fmax(record->most_lanes, readings->pcie_width);
    if (fabric_may_be_off_for_mig(readings, links)) {
        record->most_links = NAN;
        links.most = 0;
    }
    double most = record->most_links = fmax(record->most_links, readings->nvlinks_active);
    sensor_rules_of_state(findings, device, readings,
                          fmax(fabric_links_due(readings, links),
                               most == 0 && may_lack_bridge(links) ? 0 : fmax(most, links.most)));
    fabric_rules_of_state(findings, device, readings, links);
    withdraw_fixed(record, findings, readings);
    record->has_fabric_state = record->has_fabric_state || !isnan(readings->fabric_state);
}

void record_observe_tenant(struct record *record, struct findings *findings, const char *device,
                           const struct xid_log *xids, uint64_t after, bool has_tenant,
                           int64_t now_ms) {
    const struct xid *last = NULL;
    for (const struct xid *xid = xids->xids; xid < xids->xids + xids->count; xid++)
        if (xid_needs_restart(xid->code))
            last = xid;
    if (!has_tenant || !last || now_ms - last->wall_ms >= APPLICATION_XID_MS)
        withdraw(record, FINDING_APPLICATION_XID);
    else if (last->number > after)
        findings_add(findings, (struct finding){FINDING_APPLICATION_XID, device},
                     "the tenant's application met Xid %u at %s", last->code,
                     timestamp_format(last->wall_ms).text);
}

void record_observe_peers(struct record *record, struct findings *findings, const char *device,
                          const json_t *peers) {
    char lost[512] = "";
    size_t index;
    json_t *peer;
    bool is_in_doubt = false;
    json_array_foreach (peers, index, peer) {
        const char *id = json_get_text(peer, "id");
        if (json_is_true(json_object_get(peer, "access")))
            note_reached(record, id);
        else if (json_is_false(json_object_get(peer, "access")) &&
                 (has_reached(record, id) || json_object_get(peer, "joined")))
            text_append(lost, sizeof lost, ", ", id);
        else if (has_reached(record, id))
            is_in_doubt = true;
    }
    if (*lost)
        findings_add(findings, (struct finding){FINDING_PEER_ACCESS_LOST, device},
                     "the device cannot reach the memory of %s, as it has or should", lost);
    else if (!is_in_doubt)
        withdraw(record, FINDING_PEER_ACCESS_LOST);
}

void record_acknowledge(struct record *record, enum finding_code code, const char *note,
                        int64_t now_ms) {
    AUTO_FINDINGS struct findings cleared = {0};
    bool is_all = code == FINDING_ANY;
    ARRAY_EACH (fault, &record->faults)
        if (is_all || fault->code == code)
            findings_append(&cleared, fault);
    fault_history_acknowledge(&record->history, &cleared, code, note, now_ms);
    if (!is_all && cleared.count == 0)
        return;
    ARRAY_EACH (fault, &cleared)
        withdraw(record, fault->code);
    record->checked_ms = 0;
    if (is_all || code == FINDING_PEER_ACCESS_LOST)
        record->reachable_peers.count = 0;
    if (is_all || code == FINDING_PEER_LINK_LOST)
        record->most_links = NAN;
    if (is_all || code == FINDING_FABRIC_FAULT)
        record->has_fabric_state = false;
    if (is_all || code == FINDING_REPEATED_ERRORS) {
        record->errors = record->doubts = (struct streak){0};
        json_object_clear(record->errors_by_test);
    }
}

enum verdict record_verdict(const struct record *record, int64_t now_ms, double max_age_seconds) {
    enum verdict found = judge_findings(&record->faults, NULL);
    double age_seconds = ((double)now_ms - (double)record->checked_ms) / 1000;
    if (found == VERDICT_FAIL)
        return found;
    if (record->errors.checks > 0 || has_persisted(record->doubts))
        return VERDICT_NONE;
    return record->checked_ms && fabs(age_seconds) <= max_age_seconds
               ? judge_worse(found, VERDICT_PASS)
               : VERDICT_NONE;
}
