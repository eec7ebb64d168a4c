#include "core/judge/record.h"

#include "core/judge/expectation.h"
#include "core/judge/judge.h"
#include "core/model/clock.h"
#include "core/model/text.h"

#include <math.h>

static enum finding_life life_of(const json_t *fault) {
    struct finding finding;
    return finding_from_json(fault, &finding) ? finding_life(finding.code) : LIFE_OF_JOB;
}

static bool agree_in(const json_t *a, const json_t *b, const char *key) {
    const json_t *left = json_object_get(a, key), *right = json_object_get(b, key);
    return left == right || json_equal(left, right);
}

static bool is_same_test(const json_t *a, const json_t *b) {
    return agree_in(a, b, "test") && agree_in(a, b, "peer") &&
           (!json_object_get(a, "peer") || agree_in(a, b, "device"));
}

static bool is_same_fault(const json_t *a, const json_t *b) {
    return agree_in(a, b, "code") && (life_of(a) != LIFE_UNTIL_PASS || is_same_test(a, b));
}

/* The record's faults, to change: a snapshot keeps the old array. */
static json_t *own_faults(json_t *record) {
    json_t *faults = json_array();
    json_array_extend(faults, json_object_get(record, "faults"));
    json_object_set_new(record, "faults", faults);
    return json_object_get(record, "faults");
}

static const json_t *params_of(const json_t *fault) {
    return json_object_get(json_object_get(fault, "repeat"), "params");
}

/* What an hour of load brought out is not disproved by a second of it, or by a higher limit. */
static bool is_as_hard(const json_t *now, const json_t *then) {
    double limit = json_get_number(now, "max_temperature_celsius");
    double old_limit = json_get_number(then, "max_temperature_celsius");
    return !(json_get_number(now, "duration_seconds") <
             json_get_number(then, "duration_seconds")) &&
           (isnan(old_limit) ? isnan(limit) : limit <= old_limit);
}

/* Taking the old fault's place must not make it milder, or easier to clear. */
static bool may_replace(const json_t *finding, const json_t *old) {
    if (life_of(old) != LIFE_UNTIL_PASS)
        return life_of(old) != LIFE_UNTIL_ACKNOWLEDGED;
    if (finding_severity_of(finding) != finding_severity_of(old))
        return finding_severity_of(finding) > finding_severity_of(old);
    return is_as_hard(params_of(finding), params_of(old)) &&
           (json_object_get(finding, "clears_at") || !json_object_get(old, "clears_at"));
}

bool record_add_fault(json_t *record, const json_t *finding, int64_t now_ms) {
    if (life_of(finding) == LIFE_OF_JOB)
        return false;
    json_t *faults = own_faults(record);
    size_t place = 0;
    while (place < json_array_size(faults) &&
           !is_same_fault(json_array_get(faults, place), finding))
        place++;
    const json_t *old = json_array_get(faults, place);
    if (old && !may_replace(finding, old))
        return false;
    bool is_new = old == NULL;
    json_t *fault = json_copy((json_t *)finding);
    json_object_set_new(
        fault, "since",
        json_text(old ? json_get_text(old, "since") : timestamp_format(now_ms).text));
    json_array_remove(faults, place);
    json_array_insert_new(faults, place, fault);
    return is_new;
}

/* A speed that was held against no measurement has to be nearer to what was expected than to what
 * was found. */
static bool is_fast_enough(const json_t *pass, const json_t *fault) {
    const char *source = json_get_text(pass, "expected_from");
    double mark = json_get_number(fault, "clears_at");
    return isnan(mark) || (source && !text_equal(source, "hardware")) ||
           !figure_is_better(mark, json_get_number(pass, "value"),
                             unit_from_name(json_get_text(pass, "unit")));
}

static bool could_see(const json_t *pass, const json_t *fault) {
    struct finding finding;
    return json_is_true(json_object_get(pass, "had_sensors")) ||
           !finding_from_json(fault, &finding) ||
           (finding.code != FINDING_OVERHEATED && finding.code != FINDING_THROTTLED &&
            finding.code != FINDING_LINK_DEGRADED);
}

void record_pass_test(json_t *record, const json_t *pass) {
    json_t *faults = own_faults(record);
    for (size_t i = json_array_size(faults); i-- > 0;) {
        const json_t *fault = json_array_get(faults, i);
        if (life_of(fault) == LIFE_UNTIL_PASS && is_same_test(fault, pass) &&
            is_fast_enough(pass, fault) && could_see(pass, fault) &&
            is_as_hard(json_object_get(pass, "params"), params_of(fault)))
            json_array_remove(faults, i);
    }
}

void record_note_check(json_t *record, bool is_whole, int64_t now_ms) {
    json_object_set_new(record, "attempt_ms", json_integer(now_ms));
    if (is_whole)
        json_object_set_new(record, "checked_ms", json_integer(now_ms));
    if (is_whole && judge_findings(json_object_get(record, "faults"), NULL) != VERDICT_FAIL)
        json_object_set_new(record, "pass_ms", json_integer(now_ms));
}

/* Returns by how much `count` is above its mark, and moves the mark there. A count below its mark
 * has begun anew, like one that has none. */
static double pass_mark(json_t *marks, const char *name, double count, double first_mark) {
    double mark = json_get_number(marks, name);
    if (!isnan(count))
        json_object_set_new(marks, name, json_real(count));
    return count - (count >= mark ? mark : first_mark);
}

static void withdraw(json_t *record, enum finding_code code) {
    json_t *faults = own_faults(record);
    for (size_t i = json_array_size(faults); i-- > 0;)
        if (text_equal(json_get_text(json_array_get(faults, i), "code"), finding_code_name(code)))
            json_array_remove(faults, i);
}

/* A reading that has become unknown withdraws nothing. */
static void withdraw_mended(json_t *record, const json_t *present,
                            const struct readings *readings) {
    const struct {
        enum finding_code code;
        double reading;
    } states[] = {{FINDING_REMAP_PENDING, readings->remap_pending},
                  {FINDING_REMAP_FAILED, readings->remap_failed},
                  {FINDING_PEER_LINK_LOST, readings->nvlinks_active}};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (!isnan(states[i].reading) && !findings_find(present, states[i].code, NULL))
            withdraw(record, states[i].code);
}

/* Bridges join cards in pairs, and some of a node's cards may have none. A baseboard links all. */
static bool may_lack_bridge(struct like_links like) {
    return like.linked % 2 == 0 && (like.linked <= 2 || like.unlinked >= like.linked);
}

void record_observe(json_t *record, json_t *findings, const char *device,
                    const struct readings *readings, struct like_links like) {
    json_t *marks = json_object();
    json_object_update(marks, json_object_get(record, "marks"));
    /* Errors since the driver was loaded are news even at first sight: their memory is still in
     * use. Those of the card's life are only when they rise, as they may while no daemon runs. */
    double recent = pass_mark(marks, "ecc_uncorrected", readings->ecc_uncorrected, 0);
    double lifetime =
        pass_mark(marks, "lifetime_ecc_uncorrected", readings->lifetime_ecc_uncorrected, NAN);
    symptoms_of_ecc(findings, device, fmax(recent, lifetime));

    double most_links = fmax(json_get_number(marks, "nvlinks_active"), readings->nvlinks_active);
    if (!isnan(most_links))
        json_object_set_new(marks, "nvlinks_active", json_real(most_links));
    symptoms_of_state(findings, device, readings,
                      most_links == 0 && may_lack_bridge(like) ? 0 : fmax(most_links, like.most));
    json_object_set_new(record, "marks", marks);
    withdraw_mended(record, findings, readings);
}

void record_observe_peers(json_t *record, json_t *findings, const char *device,
                          const json_t *peers) {
    json_t *reached = json_object(), *peer;
    char lost[512] = "";
    size_t index;
    bool is_in_doubt = false;
    json_object_update(reached, json_object_get(record, "peers"));
    json_array_foreach (peers, index, peer) {
        const char *id = json_get_text(peer, "id");
        if (json_is_true(json_object_get(peer, "access")))
            json_object_set_new(reached, id, json_true());
        else if (json_is_false(json_object_get(peer, "access")) && json_object_get(reached, id))
            text_append(lost, sizeof lost, ", ", id);
        else if (json_object_get(reached, id))
            is_in_doubt = true;
    }
    json_object_set_new(record, "peers", reached);
    if (*lost)
        findings_add(findings, (struct finding){FINDING_PEER_ACCESS_LOST, device},
                     "the device can no longer reach the memory of %s", lost);
    else if (!is_in_doubt)
        withdraw(record, FINDING_PEER_ACCESS_LOST);
}

void record_acknowledge(json_t *record) {
    json_object_del(record, "peers");
    json_t *marks = json_object();
    json_object_update(marks, json_object_get(record, "marks"));
    json_object_del(marks, "nvlinks_active");
    json_object_set_new(record, "marks", marks);
    json_object_del(record, "faults");
    json_object_del(record, "checked_ms");
}

enum verdict record_verdict(const json_t *record, int64_t now_ms, double max_age_seconds) {
    enum verdict found = judge_findings(json_object_get(record, "faults"), NULL);
    double age_seconds = ((double)now_ms - json_get_number(record, "checked_ms")) / 1000;
    if (found == VERDICT_FAIL)
        return found;
    return fabs(age_seconds) <= max_age_seconds ? judge_worse(found, VERDICT_PASS) : VERDICT_NONE;
}
