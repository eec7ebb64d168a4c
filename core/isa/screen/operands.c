#include "core/isa/screen/operands.h"

#include "core/model/allocate.h"
#include "core/model/random.h"

#include <math.h>

enum distribution { RAW, ORDINARY, EDGES, CANCELLING };

/* Of one number, of up to 64 bits. */
struct number_masks {
    uint64_t kept, set;
};

struct dice {
    uint64_t seed, position;
};

static uint64_t roll(struct dice *dice, uint64_t sides) {
    return random_at(dice->seed, dice->position++) % sides;
}

/* Near enough: the sum of four uniform numbers, with a variance of 1. */
static double roll_normal(struct dice *dice) {
    uint64_t bits = roll(dice, UINT64_MAX), sum = 0;
    for (; bits; bits >>= 16)
        sum += bits & 0xffff;
    return ((double)sum - 131070) / 37837;
}

static struct number_masks integer_masks(struct dice *dice, enum distribution distribution,
                                         unsigned bits) {
    uint64_t all = UINT64_MAX >> (64 - bits), top = all ^ all >> 1;
    uint64_t small = all >> roll(dice, bits);
    const struct number_masks edges[] = {{0, 0}, {0, all}, {1, top}, {1, all ^ top}, {3, 0}};
    if (distribution == EDGES)
        return edges[roll(dice, COUNT_OF(edges))];
    /* Ordinary integers are as often of any size as small. */
    return roll(dice, 2) ? (struct number_masks){all}
                         : (struct number_masks){small, roll(dice, 2) ? all ^ small : 0};
}

/* `value` gives an ordinary number its exponent, and a cancelling one all but its lowest bits. */
static struct number_masks float_masks(struct dice *dice, enum distribution distribution,
                                       enum number_format format, double value) {
    struct format_layout layout = format_layout(format);
    uint64_t sign = UINT64_C(1) << (layout.bits - 1);
    uint64_t mantissa = (UINT64_C(1) << layout.mantissa_bits) - 1, exponent = sign - 1 - mantissa;
    uint64_t bits = format_encode(format == FORMAT_TF32 ? FORMAT_FP32 : format, value);
    uint64_t low = mantissa >> roll(dice, layout.mantissa_bits);
    const struct number_masks ordinary = {sign | mantissa, bits & exponent};
    const struct number_masks edges[] = {
        {sign},                                     /* zero */
        {sign | mantissa},                          /* subnormal */
        {sign | low},                               /* far below the least normal number */
        {sign | mantissa, mantissa + 1},            /* the least normal numbers */
        {sign | mantissa, exponent - mantissa - 1}, /* the largest */
        {sign, exponent},                           /* infinity */
        {sign | mantissa, exponent},                /* NaN */
        {sign | 1, (bits & exponent) | mantissa},   /* about to carry */
        {sign | (mantissa ^ low), bits & exponent}, /* few digits, which make ties */
        ordinary,
    };
    return distribution == EDGES        ? edges[roll(dice, COUNT_OF(edges))]
           : distribution == CANCELLING ? (struct number_masks){low, bits & ~low}
                                        : ordinary;
}

static struct number_masks number_masks(struct dice *dice, enum distribution distribution,
                                        enum number_format format, double value) {
    struct format_layout layout = format_layout(format);
    if (distribution == RAW)
        return (struct number_masks){UINT64_MAX >> (64 - layout.bits)};
    return layout.exponent_bits ? float_masks(dice, distribution, format, value)
                                : integer_masks(dice, distribution, layout.bits);
}

/* Raw bits reach every pattern equally often, so they get the largest share. But in a matrix one
 * NaN or overflow spoils a whole row of results, so there they get less. */
static enum distribution distribution_of(const struct family *family, unsigned entry) {
    unsigned place = entry * 7 % 16,
             raw = family->words >= 4 && family->format > FORMAT_FP64 ? 5 : 8;
    return place < raw ? RAW : place < 14 ? ORDINARY : place == 14 ? EDGES : CANCELLING;
}

static void draw_entry(struct masks *masks, const struct family *family, unsigned entry,
                       struct dice *dice) {
    static const double scales[] = {1, 1, 1, 1, 0.02, 0.1, 8, 100};
    enum distribution distribution = distribution_of(family, entry);
    double scale = scales[roll(dice, COUNT_OF(scales))], a = scale * roll_normal(dice);
    const double cancelling[] = {a, -a, a * a};
    for (unsigned word = 0, n = 0; word < family->words; n++) {
        enum number_format format = word + family->addend_words < family->words ? family->format
                                    : family->format == FORMAT_INT8             ? FORMAT_INT32
                                                                                : FORMAT_FP32;
        unsigned bits = format_layout(format).bits;
        struct number_masks packed = {0};
        for (unsigned shift = 0; shift < 32; shift += bits) {
            double value = distribution == CANCELLING ? cancelling[n % 3]
                           : distribution == RAW      ? 0
                                                      : scale * roll_normal(dice);
            struct number_masks one = number_masks(dice, distribution, format, value);
            packed.kept |= one.kept << shift;
            packed.set |= one.set << shift;
        }
        for (unsigned shift = 0; shift < MIN(bits, 64); shift += 32, word++) {
            masks->entries[entry][word].kept = (uint32_t)(packed.kept >> shift);
            masks->entries[entry][word].set = (uint32_t)(packed.set >> shift);
        }
    }
}

void masks_draw(struct masks *masks, const struct family *family, uint32_t key) {
    struct dice dice = {key};
    for (unsigned entry = 0; entry < MASK_ENTRIES; entry++)
        draw_entry(masks, family, entry, &dice);
}

/* The rest is as in kernels/screen/screen.cl. */

#define MULTIPLIER 0x2c9277b5U

static uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x21f0aaadU;
    x = (x ^ x >> 15) * 0x735a2d97U;
    return x ^ x >> 15;
}

static uint32_t rotate(uint32_t word) {
    return word << 13 | word >> 19;
}

static void fold_round(const struct selection *selection, struct thread *thread, uint32_t *digests,
                       uint32_t *records) {
    uint32_t *results = records + families[selection->family].words + 1;
    EACH_SELECTED (test, selection) {
        for (thread->item = 0; thread->item < thread->threads; thread->item++, digests++) {
            uint32_t *result = results + (size_t)thread->item * thread->record_words;
            for (unsigned k = 0; test->tolerance == 0 && k < test_results(test); k++) {
                uint64_t bits = reference_result(test, thread, k);
                for (unsigned word = 0; word < view_words(test->result); word++, bits >>= 32) {
                    *result++ = (uint32_t)bits;
                    *digests = rotate(*digests * MULTIPLIER + (uint32_t)bits);
                }
            }
        }
        results += test_result_words(test);
    }
}

void host_run(const struct selection *selection, const struct masks *masks, struct screen_case run,
              uint32_t *digests, unsigned traced_item, uint32_t *trace) {
    const unsigned threads = selection->threads, words = families[selection->family].words;
    const unsigned record_words = selection_offset(selection, NULL);
    AUTO_FREE uint32_t *records = allocate(1, records_size(selection));
    AUTO_FREE uint32_t *states =
        allocate((size_t)(MAX_OPERAND_WORDS + 1) * threads, sizeof *states);
    const uint32_t *steps = states + (size_t)MAX_OPERAND_WORDS * threads;
    struct thread thread = {records, record_words, threads, .key = run.key};
    for (unsigned i = 0; i < (MAX_OPERAND_WORDS + 1) * threads; i++)
        states[i] = scramble(run.key + i);
    for (unsigned i = 0; i < selection_count(selection) * threads; i++)
        digests[i] = run.key;
    for (; thread.round < run.rounds; thread.round++) {
        for (unsigned i = 0; i < words * threads; i++) {
            unsigned word = i / threads, item = i % threads;
            unsigned entry = (thread.round / BLOCK_ROUNDS + item / 64 * 17) % MASK_ENTRIES;
            uint32_t state = thread.round % BLOCK_ROUNDS ? states[i] : rotate(states[i]);
            states[i] = state * MULTIPLIER + (steps[item] | 1);
            records[item * record_words + word] =
                (states[i] & masks->entries[entry][word].kept) | masks->entries[entry][word].set;
        }
        fold_round(selection, &thread, digests, records);
        for (unsigned word = 0; trace && word < record_words; word++)
            *trace++ = thread_word(&thread, traced_item, word);
    }
}
