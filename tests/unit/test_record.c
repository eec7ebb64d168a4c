/* From findings and readings to a device's health. */
#include "core/judge/host_link.h"
#include "core/judge/leading_fault.h"
#include "core/judge/record.h"
#include "tests/unit/unit.h"

#include <math.h>

#define assert_each(findings, key, expected)                 \
    do {                                                     \
        AUTO_JSON json_t *list = findings_to_json(findings); \
        AUTO_JSON json_t *values = pluck(list, key);         \
        assert_json(values, expected);                       \
    } while (0)

/* Checks the codes in `findings`, and empties it. */
#define assert_found(findings, expected)         \
    do {                                         \
        assert_each(findings, "code", expected); \
        findings_clear(findings);                \
    } while (0)

/* As they are after a restart. */
#define assert_faults(record, expected)                              \
    do {                                                             \
        AUTO_JSON json_t *stored = record_to_json(record);           \
        AUTO_RECORD struct record loaded = record_from_json(stored); \
        AUTO_JSON json_t *again = record_to_json(&loaded);           \
        assert_true(json_equal(stored, again));                      \
        assert_each(&loaded.faults, "code", expected);               \
    } while (0)

#define AUTO_RECORD __attribute__((cleanup(record_clear)))
#define NEW_RECORD(name)                                      \
    AUTO_RECORD struct record empty = record_from_json(NULL); \
    struct record *(name) = &empty

#define NEW_FINDINGS(name)                    \
    AUTO_FINDINGS struct findings none = {0}; \
    struct findings *(name) = &none

static bool add(struct record *record, struct finding finding, int64_t now_ms) {
    finding.message = "m";
    return record_add_fault(record, &finding, now_ms);
}

static bool add_parsed(struct record *record, const char *text) {
    AUTO_JSON json_t *json = parse(text);
    struct finding finding;
    assert_true(finding_from_json(json, &finding));
    return record_add_fault(record, &finding, 0);
}

/* With a value or a device it is the pass of a measurement, and else of a kind. */
static void pass(struct record *record, const char *text) {
    AUTO_JSON json_t *json = parse(text);
    struct measurement m;
    measurement_from_json(json, &m);
    m.name = json_get_text(json, "test");
    record_pass_test(record, &(struct pass){m.name, m.unit || m.device ? &m : NULL,
                                            json_object_get(json, "params"),
                                            json_is_true(json_object_get(json, "had_sensors"))});
}

static void add_all(struct record *record, const struct findings *findings) {
    ARRAY_EACH (finding, findings)
        record_add_fault(record, finding, 0);
}

/* A sample in which only one reading is known. */
#define observe(record, reading, value, ...)                                               \
    do {                                                                                   \
        NEW_FINDINGS(findings);                                                            \
        struct readings sample = readings_unknown();                                       \
        sample.reading = value;                                                            \
        record_observe(record, findings, "a", &sample, (struct model_links){__VA_ARGS__}); \
        add_all(record, findings);                                                         \
    } while (0)

TEST(health_is_unknown_without_a_whole_and_recent_check) {
    NEW_RECORD(record);
    record_note_check(record, false, 1000);
    assert_int_equal(record_verdict(record, 1000, INFINITY), VERDICT_NONE);
    record_note_check(record, true, 100000);
    assert_int_equal(record_verdict(record, 160000, 60), VERDICT_PASS);
    assert_int_equal(record_verdict(record, 160001, 60), VERDICT_NONE);
    assert_int_equal(record_verdict(record, 0, 60), VERDICT_NONE); /* the clock was set back */
    add(record, (struct finding){FINDING_SLOW_LINK, .severity = VERDICT_WARN}, 0);
    assert_int_equal(record_verdict(record, 100000, 60), VERDICT_WARN);
}

static bool doubt_in(const char *test, struct record *record, enum finding_code code,
                     int64_t now_ms) {
    AUTO_JSON json_t *stored = record_to_json(record);
    record_clear(record);
    *record = record_from_json(stored);
    record_note_check(record, false, now_ms);
    return record_note_doubt(record, &(struct finding){code, .test = test}, now_ms).checks > 0;
}

static bool doubt(struct record *record, enum finding_code code, int64_t now_ms) {
    return doubt_in("check level=quick", record, code, now_ms);
}

static void pass_check(struct record *record, const char *level, int64_t now_ms) {
    const struct measurement test = {"check", .labels = {{"level", level}}};
    record_pass_test(record, &(struct pass){"check", &test});
    record_note_check(record, true, now_ms);
}

TEST(errors_that_only_a_longer_check_meets_persist_through_shorter_ones) {
    NEW_RECORD(record);
    for (int64_t hour = 1; hour <= 6; hour++) {
        int64_t ms = hour * 3600000;
        assert_int_equal(doubt_in("check level=full", record, FINDING_DRIVER_ERROR, ms), hour >= 5);
        pass_check(record, hour == 2 ? "full" : "quick", ms + 1000);
    }
}

TEST(errors_make_health_unknown_and_persist_after_three_checks_and_a_minute) {
    NEW_RECORD(record);
    record_note_check(record, true, 1000);
    assert_false(doubt(record, FINDING_DRIVER_ERROR, 2000));
    assert_int_equal(record_verdict(record, 2000, INFINITY), VERDICT_NONE);
    assert_false(doubt(record, FINDING_RUNNER_LOST, 99000));
    assert_false(doubt(record, FINDING_DEVICE_BUSY, 99000));
    assert_true(doubt(record, FINDING_RUNNER_LOST, 99001));

    pass_check(record, "quick", 100000);
    assert_int_equal(record_verdict(record, 100000, INFINITY), VERDICT_PASS);
    for (int64_t ms = 200000; ms < 260000; ms += 10000)
        assert_false(doubt(record, FINDING_DRIVER_ERROR, ms));
    assert_true(doubt(record, FINDING_DRIVER_ERROR, 260000));
    record_acknowledge(record, FINDING_ANY, NULL, 0);
    assert_false(doubt(record, FINDING_DRIVER_ERROR, 270000));
}

TEST(inconclusive_checks_are_counted_unless_the_device_was_taken_or_the_check_stopped) {
    static const enum finding_code excused[] = {FINDING_DEVICE_BUSY, FINDING_DEVICE_HELD,
                                                FINDING_CANCELLED, FINDING_INTERRUPTED};
    NEW_RECORD(record);
    doubt(record, FINDING_DRIVER_ERROR, 1000);
    doubt(record, FINDING_OUT_OF_MEMORY, 2000);
    doubt(record, FINDING_DEADLINE_EXCEEDED, 3000);
    for (EACH(code, excused))
        doubt(record, *code, 4000);
    assert_int_equal(record->errors.checks + record->doubts.checks, 3);
    assert_int_equal(record->last_doubt, FINDING_DEADLINE_EXCEEDED);

    record_note_check(record, true, 5000);
    for (int64_t minute = 1; minute <= 3; minute++) {
        assert_int_equal(record_verdict(record, 5000, INFINITY), VERDICT_PASS);
        doubt(record, FINDING_DEADLINE_EXCEEDED, minute * 60000);
    }
    assert_int_equal(record_verdict(record, 5000, INFINITY), VERDICT_NONE);
}

TEST(the_leading_fault_is_the_worst_and_a_cause_before_its_symptom) {
    static const struct {
        const char *first, *second, *leader;
        enum verdict severity;
    } rows[] = {{"slow_compute", "throttled", "throttled", VERDICT_FAIL},
                {"slow_memory", "throttled", "slow_memory", VERDICT_FAIL},
                {"slow_link", "link_downtrained", "link_downtrained", VERDICT_FAIL},
                {"slow_compute", "slow_memory", "slow_compute", VERDICT_FAIL},
                {"slow_peer_link", "peer_link_lost", "peer_link_lost", VERDICT_FAIL},
                {"hardware_xid", "unit_wrong", "unit_wrong", VERDICT_FAIL},
                {"remap_pending", "sram_threshold_exceeded", "remap_pending", VERDICT_FAIL},
                {"steady_decline", "unit_slow", "unit_slow", VERDICT_WARN}};
    assert_int_equal(leading_fault_of(&(struct findings){0}).severity, VERDICT_NONE);
    for (EACH(row, rows)) {
        for (int order = 0; order < 2; order++) {
            struct finding faults[2] = {0};
            faults[order].code = finding_code_from_name(row->first);
            faults[!order].code = finding_code_from_name(row->second);
            struct leading_fault leader =
                leading_fault_of(&(struct findings){.items = faults, .count = 2});
            assert_string_equal(finding_code_name(leader.code), row->leader);
            assert_for(row->first, leader.severity == row->severity);
        }
    }
}

TEST(other_doubts_make_health_unknown_once_they_persist) {
    NEW_RECORD(record);
    record_note_check(record, true, 1000);
    for (int64_t minute = 1; minute <= 3; minute++)
        assert_false(doubt(record, FINDING_DEVICE_BUSY, minute * 60000));
    for (int64_t minute = 4; minute <= 6; minute++) {
        assert_int_equal(record_verdict(record, 0, INFINITY), VERDICT_PASS);
        assert_false(doubt(record, FINDING_OUT_OF_MEMORY, minute * 60000));
    }
    assert_int_equal(record_verdict(record, 0, INFINITY), VERDICT_NONE);
}

TEST(latched_faults_keep_their_first_report_until_acknowledged) {
    static const enum finding_code latched[] = {FINDING_DATA_MISMATCH, FINDING_DEVICE_HUNG,
                                                FINDING_ECC_UNCORRECTED, FINDING_HARDWARE_XID,
                                                FINDING_DEVICE_MISSING};
    for (EACH(code, latched)) {
        NEW_RECORD(record);
        assert_false(add(record, (struct finding){FINDING_DEVICE_BUSY}, 0));
        assert_true(add(record, (struct finding){*code, .test = "t"}, 0));
        assert_false(add(record, (struct finding){*code, .test = "u"}, 5000));
        pass(record, "{'test':'t'}");
        record_note_check(record, true, 5000);
        assert_each(&record->faults, "since", "['1970-01-01T00:00:00.000Z']");
        assert_int_equal(record->pass_ms, 0);
        assert_int_equal(record_verdict(record, 999999, 1), VERDICT_FAIL);
        record_acknowledge(record, FINDING_ANY, NULL, 0);
        assert_int_equal(record_verdict(record, 5000, INFINITY), VERDICT_NONE);
    }
}

TEST(slowness_clears_with_a_pass_of_the_same_test_and_direction) {
    NEW_RECORD(record);
    add(record, (struct finding){FINDING_SLOW_MEMORY, "a", .test = "read"}, 0);
    add(record, (struct finding){FINDING_SLOW_PEER_LINK, "a", "b", .test = "copy"}, 0);
    NEW_FINDINGS(snapshot);
    findings_extend(snapshot, &record->faults);
    pass(record, "{'test':'write'}");
    pass(record, "{'test':'copy','device':'b','peer':'a'}");
    assert_faults(record, "['slow_memory','slow_peer_link']");
    pass(record, "{'test':'read'}");
    pass(record, "{'test':'copy','device':'a','peer':'b'}");
    assert_faults(record, "[]");
    assert_found(snapshot, "['slow_memory','slow_peer_link']");
}

TEST(only_new_uncorrected_errors_fail) {
    NEW_RECORD(record);
    observe(record, ecc_corrected, 9, NAN);
    observe(record, lifetime_ecc_uncorrected, 4, NAN);
    assert_faults(record, "[]");
    observe(record, lifetime_ecc_uncorrected, 5, NAN);
    assert_faults(record, "['ecc_uncorrected']");

    /* The count since the driver was loaded: news at first sight, and again after a reload. */
    static const struct {
        double count;
        bool is_news;
    } rows[] = {{3, true}, {3, false}, {NAN, false}, {3, false}, {2, true}, {0, false}, {1, true}};
    for (EACH(row, rows)) {
        record_acknowledge(record, FINDING_ANY, NULL, 0);
        observe(record, ecc_uncorrected, row->count, NAN);
        assert_faults(record, row->is_news ? "['ecc_uncorrected']" : "[]");
    }
}

TEST(a_state_is_withdrawn_when_fixed_and_not_when_unknown) {
    NEW_RECORD(record);
    observe(record, remap_pending, 1, NAN);
    observe(record, nvlinks_active, 0, 18, 2, 1); /* it may have no bridge */
    assert_faults(record, "['remap_pending']");
    observe(record, nvlinks_active, 17, 18);
    observe(record, remap_pending, 0, NAN);
    assert_faults(record, "['peer_link_lost']");
    observe(record, nvlinks_active, 18, NAN);
    assert_faults(record, "[]");
    observe(record, nvlinks_active, 0, NAN);
    assert_faults(record, "['peer_link_lost']");
    record_acknowledge(record, FINDING_ANY, NULL, 0);
    observe(record, nvlinks_active, 0, NAN);
    assert_faults(record, "[]");
}

TEST(a_card_without_links_fails_unless_bridges_explain_it) {
    static const struct {
        unsigned linked, unlinked;
        bool is_lost;
    } rows[] = {{0, 8, false}, {2, 1, false}, {4, 4, false},
                {7, 1, true},  {6, 2, true},  {1, 1, true}};
    for (EACH(row, rows)) {
        NEW_RECORD(record);
        observe(record, nvlinks_active, 0, row->linked ? 18 : 0, row->linked, row->unlinked);
        assert_faults(record, row->is_lost ? "['peer_link_lost']" : "[]");
    }
}

TEST(a_lesser_test_clears_nothing) {
#define SLOW "{'code':'slow_memory','message':'m','test':'t','clears_at':90}"
#define BELOW_LIMIT "{'code':'slow_memory','message':'m','test':'t'}"
#define HOT(params) \
    "{'code':'overheated','message':'m','test':'t','repeat':{'params':{" params "}}}"
    static const struct {
        const char *fault, *pass;
        bool clears;
    } rows[] = {
        {SLOW, "{'test':'t','value':89,'unit':'bytes_per_second'}", false},
        {SLOW, "{'test':'t','value':89,'unit':'bytes_per_second','expected_from':'hardware'}",
         false},
        {SLOW, "{'test':'t','value':89,'unit':'bytes_per_second','expected_from':'model'}", true},
        {SLOW, "{'test':'t','value':89,'unit':'bytes_per_second','expected_from':'peers'}", false},
        {SLOW, "{'test':'t','value':90,'unit':'bytes_per_second','expected_from':'peers'}", true},
        {SLOW, "{'test':'t','value':90,'unit':'bytes_per_second'}", true},
        {SLOW, "{'test':'t','value':91,'unit':'seconds'}", false},
        {BELOW_LIMIT, "{'test':'t','value':1,'unit':'seconds','expected_from':'peers'}", false},
        {BELOW_LIMIT, "{'test':'t','value':1,'unit':'seconds','expected_from':'model'}", true},
        {BELOW_LIMIT, "{'test':'t','value':1,'unit':'seconds','had_sensors':true}", true},
        {HOT("'duration_seconds':60"),
         "{'test':'t','had_sensors':true,'params':{'duration_seconds':59}}", false},
        {HOT("'duration_seconds':60"),
         "{'test':'t','had_sensors':true,'params':{'duration_seconds':60}}", true},
        {HOT("'max_temperature_celsius':80"), "{'test':'t','had_sensors':true,'params':{}}", false},
        {HOT(""), "{'test':'t','had_sensors':false,'params':{}}", false},
        {HOT(""), "{'test':'t','had_sensors':true,'params':{}}", true},
        {HOT(""), "{'test':'t','had_sensors':true,'params':{'max_temperature_celsius':150}}",
         false},
        {HOT("'max_temperature_celsius':80"),
         "{'test':'t','had_sensors':true,'params':{'max_temperature_celsius':81}}", false},
        {HOT("'max_temperature_celsius':80"),
         "{'test':'t','had_sensors':true,'params':{'max_temperature_celsius':80}}", true},
    };
    for (EACH(row, rows)) {
        NEW_RECORD(record);
        assert_true(add_parsed(record, row->fault));
        pass(record, row->pass);
        assert_for(row->pass, record->faults.count == !row->clears);
    }
}

TEST(a_fault_gets_no_easier_to_clear_as_the_card_gets_slower) {
    NEW_RECORD(record);
    add_parsed(record, SLOW);
    add_parsed(record, "{'code':'slow_memory','message':'m','test':'t','clears_at':70}");
    pass(record, "{'test':'t','value':80,'unit':'bytes_per_second','expected_from':'peers'}");
    assert_int_equal(record->faults.count, 1);
}

TEST(a_lesser_finding_does_not_replace_a_fault) {
#define FAULT(job, rest) "{'code':'slow_compute','message':'m','test':'t','job':'" job "'," rest "}"
#define FAILS "'severity':'fail'"
#define LASTING(seconds) FAILS ",'repeat':{'params':{'duration_seconds':" #seconds "}}"
    static const char *const rows[][3] = {
        {FAULT("old", FAILS), FAULT("new", "'severity':'warn'"), "['old']"},
        {FAULT("old", "'severity':'warn','clears_at':1"), FAULT("new", FAILS), "['new']"},
        {FAULT("old", FAILS ",'clears_at':1"), FAULT("new", FAILS), "['old']"},
        {FAULT("old", LASTING(60)), FAULT("new", LASTING(1)), "['old']"},
        {FAULT("old", LASTING(60)), FAULT("new", LASTING(60)), "['new']"},
    };
    for (EACH(row, rows)) {
        NEW_RECORD(record);
        add_parsed(record, (*row)[0]);
        add_parsed(record, (*row)[1]);
        assert_each(&record->faults, "job", (*row)[2]);
    }
}

TEST(lost_access_to_a_peer_is_a_fault_while_it_lasts) {
    static const char *const lost = "['peer_access_lost']";
    const char *const rows[][2] = {
        {"false", "[]"}, {"true", "[]"}, {"null", "[]"},
        {"false", lost}, {"null", lost}, {"true", "[]"},
    };
    NEW_RECORD(record);
    for (EACH(row, rows)) {
        AUTO_JSON json_t *peers = json_pack("[{ss so}]", "id", "b", "access", parse((*row)[0]));
        NEW_FINDINGS(findings);
        record_observe_peers(record, findings, "a", peers);
        add_all(record, findings);
        assert_faults(record, (*row)[1]);
    }
}

TEST(a_programs_xid_asks_for_a_restart_while_its_tenant_stays) {
    static const struct {
        unsigned code;
        bool has_tenant;
        int64_t now_ms;
        const char *faults;
    } rows[] = {{31, true, 599999, "['application_xid']"},
                {31, true, 600000, "[]"},
                {31, false, 1, "[]"},
                {45, true, 1, "[]"}};
    for (EACH(row, rows)) {
        NEW_RECORD(record);
        NEW_FINDINGS(findings);
        const struct xid_log log = {{{1, row->code}}, 1, 1};
        record_note_check(record, true, 1);
        record_observe_tenant(record, findings, "a", &log, 0, true, 0);
        add_all(record, findings);
        record_observe_tenant(record, findings, "a", &log, 1, row->has_tenant, row->now_ms);
        assert_faults(record, row->faults);
        assert_int_equal(record_verdict(record, 1, 60), VERDICT_PASS);
    }
}

TEST(old_xids_and_those_of_programs_are_no_fault) {
    const struct xid_log log = {{{1, 79}, {2, 13}, {3, 31}, {4, 92}, {5, 137}}, 5, 5};
    NEW_FINDINGS(findings);
    sensor_rules_of_xids(findings, "a", &log, 1);
    assert_found(findings, "[]");
    sensor_rules_of_xids(findings, "a", &log, 0);
    assert_found(findings, "['hardware_xid']");

    struct sensor_summary summary = sensor_summary_begin(NULL, 0);
    summary.highest.ecc_uncorrected = 5;
    summary.rise.lifetime_ecc_corrected = 1;
    sensor_rules_of_job(findings, "a", &summary);
    assert_found(findings, "['ecc_corrected']");
    assert_true(finding_severity(&(struct finding){FINDING_ECC_CORRECTED}) < VERDICT_FAIL);
}

TEST(the_power_cap_is_throttling_only_if_lowered_or_felt) {
    static const struct {
        enum throttle_reason reason;
        double limit_watts;
        bool is_burn, was_slow, is_throttling;
    } rows[] = {
        {THROTTLE_POWER_CAP, 700, false, false, false},
        {THROTTLE_POWER_CAP, 700, false, true, true},
        {THROTTLE_POWER_CAP, 500, false, false, true},
        {THROTTLE_POWER_CAP, 500, true, true, false},
        {THROTTLE_HARDWARE_THERMAL, 700, true, false, true},
        {THROTTLE_IDLE, 700, false, true, false},
    };
    NEW_FINDINGS(findings);
    for (EACH(row, rows)) {
        struct sensor_summary summary = sensor_summary_begin(NULL, 0);
        summary.throttled_samples[row->reason] = 1;
        summary.last.power_limit_watts = row->limit_watts;
        summary.last.default_power_limit_watts = 700;
        sensor_rules_of_load(findings, "a", &summary, row->is_burn, row->was_slow);
        assert_found(findings, row->is_throttling ? "['throttled']" : "[]");
    }
}

TEST(a_link_is_degraded_only_if_the_copy_was_as_slow_as_the_samples_say) {
    static const struct {
        double generation, width, rate;
        bool is_degraded;
    } rows[] = {{5, 16, 1e9, false},
                {5, 8, 27e9, true},
                {4, 16, 27e9, true},
                {1, 16, 50e9, false},
                {NAN, NAN, 1e9, false}};
    NEW_FINDINGS(findings);
    for (EACH(row, rows)) {
        struct sensor_summary summary = sensor_summary_begin(NULL, 0);
        summary.last.max_pcie_generation = 5;
        summary.last.max_pcie_width = 16;
        summary.highest.pcie_generation = row->generation;
        summary.highest.pcie_width = row->width;
        const struct measurement copy = {"transfer_bandwidth", "a", .value = row->rate};
        assert_int_equal(host_link_check_state(findings,
                                               &(struct hardware){.readings = &summary.last},
                                               &summary, &copy),
                         row->is_degraded);
        assert_found(findings, row->is_degraded ? "['link_degraded']" : "[]");
    }
}

TEST(one_copy_above_what_a_lesser_link_carries_proves_a_link) {
    static const struct {
        double generation, width, c2c_links, fastest;
        enum link_proof proof;
    } rows[] = {{5, 16, 0, 31.6e9, PROOF_GIVEN},        {5, 16, 0, 31.4e9, PROOF_MISSING},
                {3, 16, 0, 7.95e9, PROOF_MISSING},      {4, 8, 0, 8e9, PROOF_GIVEN},
                {NAN, 16, 0, 50e9, PROOF_NOT_POSSIBLE}, {4, 1, 10, 50e9, PROOF_NOT_POSSIBLE}};
    for (EACH(row, rows)) {
        const struct readings readings = {.max_pcie_generation = row->generation,
                                          .max_pcie_width = row->width,
                                          .c2c_links = row->c2c_links};
        const struct measurement copy = {"transfer_bandwidth", .value = 1e9, .max = row->fastest};
        assert_int_equal(host_link_proof(&(struct hardware){.readings = &readings}, &copy),
                         row->proof);
    }
}

TEST(a_hidden_slot_has_the_lanes_that_were_stated_seen_or_measured) {
    static const struct {
        struct lane_evidence evidence;
        unsigned width;
    } rows[] = {{{0, false, 8, NAN}, 8},   {{0, true, 8, NAN}, 16},    {{0, false, 16, NAN}, 16},
                {{0, false, 8, 48e9}, 16}, {{0, false, NAN, NAN}, 16}, {{8, true, 16, 48e9}, 8},
                {{16, false, 8, NAN}, 16}};
    const struct readings readings = {.max_pcie_generation = 5, .max_pcie_width = 16};
    for (EACH(row, rows))
        assert_int_equal(host_link_intended(readings, row->evidence).max_pcie_width, row->width);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_copy_above_what_a_lesser_link_carries_proves_a_link),
        cmocka_unit_test(a_hidden_slot_has_the_lanes_that_were_stated_seen_or_measured),
        cmocka_unit_test(health_is_unknown_without_a_whole_and_recent_check),
        cmocka_unit_test(errors_that_only_a_longer_check_meets_persist_through_shorter_ones),
        cmocka_unit_test(errors_make_health_unknown_and_persist_after_three_checks_and_a_minute),
        cmocka_unit_test(
            inconclusive_checks_are_counted_unless_the_device_was_taken_or_the_check_stopped),
        cmocka_unit_test(the_leading_fault_is_the_worst_and_a_cause_before_its_symptom),
        cmocka_unit_test(other_doubts_make_health_unknown_once_they_persist),
        cmocka_unit_test(latched_faults_keep_their_first_report_until_acknowledged),
        cmocka_unit_test(slowness_clears_with_a_pass_of_the_same_test_and_direction),
        cmocka_unit_test(only_new_uncorrected_errors_fail),
        cmocka_unit_test(a_state_is_withdrawn_when_fixed_and_not_when_unknown),
        cmocka_unit_test(a_card_without_links_fails_unless_bridges_explain_it),
        cmocka_unit_test(a_lesser_test_clears_nothing),
        cmocka_unit_test(a_fault_gets_no_easier_to_clear_as_the_card_gets_slower),
        cmocka_unit_test(a_lesser_finding_does_not_replace_a_fault),
        cmocka_unit_test(lost_access_to_a_peer_is_a_fault_while_it_lasts),
        cmocka_unit_test(a_programs_xid_asks_for_a_restart_while_its_tenant_stays),
        cmocka_unit_test(old_xids_and_those_of_programs_are_no_fault),
        cmocka_unit_test(the_power_cap_is_throttling_only_if_lowered_or_felt),
        cmocka_unit_test(a_link_is_degraded_only_if_the_copy_was_as_slow_as_the_samples_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
