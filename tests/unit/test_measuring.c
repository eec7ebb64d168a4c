/* The host's side of measuring: test data, chains, the choice of timer, and cache levels. */
#include "core/kinds/latency/cache_levels.h"
#include "core/kinds/latency/pointer_chain.h"
#include "core/runner/sample.h"
#include "core/verify/pattern.h"
#include "tests/unit/unit.h"

#include <math.h>

#define WORDS 1024

TEST(a_patterns_sum_is_that_of_its_words) {
    static const struct pattern patterns[] = {{0}, {0xdeadbeef}, {1, 2, 0x80000003}};
    static const uint64_t offsets[] = {0, 64, 4 * GIB - 4 * WORDS, 4 * GIB, 140 * GIB + 192};
    uint32_t words[WORDS];
    for (EACH(pattern, patterns)) {
        for (EACH(offset, offsets)) {
            uint32_t sum = 0;
            pattern_fill(*pattern, *offset, words, sizeof words);
            for (uint64_t i = 0; i < WORDS; i++) {
                assert_int_equal(words[i], pattern_word(*pattern, *offset + 4 * i));
                sum += words[i];
            }
            assert_int_equal(pattern_sum(*pattern, *offset, sizeof words), sum);
        }
        /* A whole block's sum does not vanish, and the next block's data is new. */
        uint32_t block = pattern_sum(*pattern, 0, PATTERN_BLOCK_BYTES);
        assert_int_equal(
            block, (uint32_t)(pattern_sum(*pattern, 0, GIB) + pattern_sum(*pattern, GIB, 3 * GIB)));
        assert_int_not_equal(block, 0);
        assert_int_not_equal(pattern_word(*pattern, 0), pattern_word(*pattern, 4 * GIB));
    }
}

TEST(comparing_finds_each_wrong_word) {
    const struct pattern pattern = {7};
    uint32_t words[WORDS];
    struct mismatch found = {0};
    pattern_fill(pattern, 8 * GIB, words, sizeof words);
    pattern_compare(pattern, 8 * GIB, words, sizeof words, &found);
    assert_int_equal(found.count, 0);
    words[5] ^= 1;
    words[WORDS - 1] ^= 0x80000000;
    pattern_compare(pattern, 8 * GIB, words, sizeof words, &found);
    assert_int_equal(found.count, 2);
    assert_int_equal(found.offset_bytes, 8 * GIB + 20);
    assert_int_equal(found.actual, words[5]);
    assert_int_equal(found.expected, words[5] ^ 1);
    assert_int_equal(found.wrong_bits, 0x80000001);
    pattern_compare((struct pattern){8}, 8 * GIB, words, sizeof words, &found);
    assert_int_equal(found.count, 2 + WORDS);
}

TEST(a_chain_is_one_cycle_through_every_node) {
    static const struct {
        uint64_t nodes, spacing, line;
    } rows[] = {{2, 8, 8},        {3, 64, 64},      {1024, 128, 128},
                {1025, 4096, 64}, {6144, 128, 128}, {8192, 2 * MIB, 128}};
    static const uint32_t keys[] = {0, 1, 0xfedcba98};
    for (EACH(row, rows)) {
        for (EACH(key, keys)) {
            const struct pointer_chain_layout layout =
                pointer_chain_layout(row->nodes, row->spacing, row->line, *key);
            bool seen[8192] = {0};
            uint64_t last = 0, neighbours = 0;
            for (uint64_t place = 0; place < row->nodes; place++) {
                uint64_t offset = pointer_chain_word_at(&layout, place) * sizeof(uint32_t);
                uint64_t node = offset / row->spacing;
                assert_true(offset % row->line == 0 && node < row->nodes && !seen[node]);
                assert_int_equal(pointer_chain_word_at(&layout, place + (row->nodes << 32)),
                                 offset / 4);
                seen[node] = true;
                neighbours += node == last + 1;
                last = node;
            }
            assert_in_range(neighbours, 0, 10); /* which a prefetcher would follow */
        }
    }
}

TEST(events_are_believed_unless_the_clock_contradicts_them) {
    static const struct {
        const char *name;
        struct gpu_time times[4];
        const char *timer;
        struct spread seconds;
    } rows[] = {
        {"sound", {{4, 4.5}, {1, 1.5}, {3, 3.5}, {2, 2.5}}, "events", {2.5, 1, 4}},
        {"busy host", {{1, 9}, {1, 1.1}, {1, 9}, {1, 9}}, "events", {1, 1, 1}},
        {"short",
         {{1e-5, 3e-4}, {1e-5, 3e-4}, {1e-5, 3e-4}, {1e-5, 3e-4}},
         "events",
         {1e-5, 1e-5, 1e-5}},
        {"one missing", {{1, 1}, {NAN, 2}, {1, 1}, {1, 1}}, "clock", {1, 1, 2}},
        {"one too long", {{1, 1}, {1, 1}, {1, 1}, {2.2, 2}}, "clock", {1, 1, 2}},
        {"always late", {{1, 2}, {1, 2, true}, {1, 2, true}, {1, 2, true}}, "events", {1, 1, 1}},
        {"proven at last", {{0.1, 1}, {0.1, 1}, {0.1, 1}, {1, 1, true}}, "clock", {1, 1, 1}},
        {"all too short", {{0.8, 1}, {0.8, 1}, {0.8, 1}, {0.8, 1}}, "clock", {1, 1, 1}},
    };
    for (EACH(row, rows)) {
        const struct samples samples = samples_summarise(row->times, COUNT_OF(row->times));
        const struct spread seconds = samples_seconds(&samples);
        assert_for(row->name, text_equal(samples_timer(&samples), row->timer));
        assert_for(row->name, seconds.median == row->seconds.median &&
                                  seconds.min == row->seconds.min &&
                                  seconds.max == row->seconds.max);
    }
}

/* Nanoseconds from a size in KiB on; a zero size ends the list. */
struct stair {
    double kib, ns;
};

static const struct stair h100[] = {{1, 20},      {256, 88},    {384, 143}, {32768, 268},
                                    {49152, 269}, {65536, 348}, {0}};
static const struct stair xeon[] = {{1, 1.5},   {48, 4},     {64, 4.5},   {512, 6.5}, {1536, 12},
                                    {2048, 24}, {24576, 60}, {32768, 95}, {0}};

/* Two points per octave, as the latency kind takes them, one of which may be disturbed. */
static struct curve curve_of(const struct stair *stair, uint64_t last_kib, uint64_t spike_kib) {
    struct curve curve = {0};
    for (uint64_t bytes = KIB; bytes <= last_kib * KIB; bytes += power_of_two_below(bytes) / 2) {
        while (stair[1].kib > 0 && stair[1].kib * KIB <= (double)bytes)
            stair++;
        curve.bytes[curve.count] = (double)bytes;
        curve.seconds[curve.count++] = stair->ns * (bytes == spike_kib * KIB ? 5e-9 : 1e-9);
    }
    return curve;
}

TEST(levels_are_the_plateaus_of_a_curve) {
    static const char h100_levels[] = "192 KiB 20 ns, 24 MiB 143 ns, memory 348 ns";
    static const struct {
        const struct stair *stairs;
        uint64_t last_kib, spike_kib;
        const char *levels;
    } rows[] = {
        {h100, 1 << 20, 0, h100_levels},
        {h100, 1 << 20, 1, h100_levels},
        {h100, 1 << 20, 32, h100_levels},
        {h100, 1 << 20, 4096, h100_levels},
        {h100, 1 << 20, 1 << 20, h100_levels},
        {h100, 4096, 0, "192 KiB 20 ns, - 143 ns, memory -"},
        {h100, 1, 0, "memory -"},
        {h100, 0, 0, "memory -"},
        {xeon, 1 << 18, 0, "32 KiB 1.5 ns, 1 MiB 4.5 ns, 16 MiB 24 ns, memory 95 ns"},
    };
    for (EACH(row, rows)) {
        const struct curve curve = curve_of(row->stairs, row->last_kib, row->spike_kib);
        const struct cache_levels levels = cache_levels_find(&curve, 128 * MIB);
        char text[160] = "";
        for (size_t i = 0; i < levels.cache_count; i++) {
            text_append(text, sizeof text, ", ",
                        quantity_format(levels.caches[i].bytes, UNIT_BYTES).text);
            text_append(text, sizeof text, " ",
                        quantity_format(levels.caches[i].seconds, UNIT_SECONDS).text);
        }
        text_append(text, sizeof text, ", ", "memory");
        text_append(text, sizeof text, " ",
                    quantity_format(levels.memory_seconds, UNIT_SECONDS).text);
        assert_string_equal(text, row->levels);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_patterns_sum_is_that_of_its_words),
        cmocka_unit_test(comparing_finds_each_wrong_word),
        cmocka_unit_test(a_chain_is_one_cycle_through_every_node),
        cmocka_unit_test(events_are_believed_unless_the_clock_contradicts_them),
        cmocka_unit_test(levels_are_the_plateaus_of_a_curve),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
