#include "core/isa/screen/matrix.h"

#include <math.h>

/* Results and the fragments of A and B are spread over a warp alike: four neighbouring lanes share
 * a row, or a column of B. */
#define LANES_PER_ROW 4

struct place {
    unsigned warp; /* its first thread */
    unsigned row, column;
};

static struct place place_of(const struct thread *thread, unsigned k) {
    unsigned lane = thread->item % WARP_SIZE;
    return (struct place){thread->item - lane, lane / LANES_PER_ROW + 8 * (k / 2 % 2),
                          8 * (k / 4) + 2 * (lane % LANES_PER_ROW) + k % 2};
}

static double term(struct thread *thread, double value) {
    thread->magnitude += fabs(value);
    return value;
}

static double dot(struct thread *thread, enum number_format format, uint32_t a, uint32_t b) {
    /* A subnormal factor is aligned by the exponent of the least normal number, and so can cost the
     * other terms more bits than its size suggests. */
    const struct format_layout layout = format_layout(format);
    double sum = 0, least = format_decode(format, 1U << layout.mantissa_bits);
    for (unsigned shift = 0; shift < 32; shift += layout.bits) {
        double x = format_decode(format, a >> shift), y = format_decode(format, b >> shift);
        sum += term(thread, x * y);
        term(thread, fmax(fabs(x), least) * fmax(fabs(y), least));
    }
    return sum;
}

/* A is a thread's first four words, in a ring that begins at `first`. */
static uint32_t word_of_a(const struct thread *thread, struct place at, unsigned word,
                          unsigned first) {
    return thread_word(thread, at.warp + at.row % 8 * LANES_PER_ROW + word % LANES_PER_ROW,
                       (first + at.row / 8 + 2 * (word / LANES_PER_ROW)) % 4);
}

/* They are the family's last words, from `first`. */
static double addend(struct thread *thread, unsigned k, enum number_format format, unsigned first) {
    uint32_t word = thread_word(thread, thread->item, first + k);
    return term(thread, format_decode(format == FORMAT_INT8 ? FORMAT_INT32 : FORMAT_FP32, word));
}

double matrix_mma(struct thread *thread, unsigned k, enum number_format format, unsigned depth) {
    struct place at = place_of(thread, k);
    double sum = addend(thread, k, format, 6);
    for (unsigned word = 0; word < LANES_PER_ROW * depth; word++)
        sum += dot(thread, format, word_of_a(thread, at, word, 0),
                   thread_word(thread, at.warp + at.column * LANES_PER_ROW + word % LANES_PER_ROW,
                               4 + word / LANES_PER_ROW));
    return sum;
}

static double fp64_operand(const struct thread *thread, unsigned item, unsigned n) {
    return format_decode(FORMAT_FP64, (uint64_t)thread_word(thread, item, 2 * n + 1) << 32 |
                                          thread_word(thread, item, 2 * n));
}

double matrix_mma_fp64(struct thread *thread, unsigned k) {
    struct place at = place_of(thread, k);
    double sum = term(thread, fp64_operand(thread, thread->item, 2 + k));
    for (unsigned i = 0; i < LANES_PER_ROW; i++)
        sum += term(thread, fp64_operand(thread, at.warp + at.row * LANES_PER_ROW + i, 0) *
                                fp64_operand(thread, at.warp + at.column * LANES_PER_ROW + i, 1));
    return sum;
}

/* Word `word` of a row of the tile, as TILE writes it. The swizzle exchanges a row's 16-byte pieces
 * by the row's number. `held` is the word after the family's operands. */
static uint32_t matrix_tile_word(const struct thread *thread, unsigned row, unsigned word,
                                 unsigned held_word, uint32_t varied_bits) {
    unsigned index = row * 32 + (word ^ row % 8 * 4);
    uint32_t held = thread_word(thread, index % 256, held_word);
    return held ^ (held * (index / 256 * 0x9e3779b1U) & varied_bits);
}

double matrix_wgmma(struct thread *thread, unsigned k, enum number_format format) {
    struct place at = place_of(thread, k);
    double sum = addend(thread, k, format, 4);
    for (unsigned word = 0; word < 8; word++)
        sum += dot(thread, format, word_of_a(thread, at, word, 0),
                   matrix_tile_word(thread, at.column, thread->round % 4 * 8 + word, 8, 0));
    return sum;
}

double matrix_wgmma_wide(struct thread *thread, unsigned k, enum number_format format,
                         uint32_t varied_bits) {
    struct place at = place_of(thread, k);
    unsigned row = at.warp / WARP_SIZE % 4 * 16 + at.row; /* of the warpgroup's 64 */
    double sum = 0;
    for (unsigned word = 0; word < 8; word++) {
        uint32_t b =
            matrix_tile_word(thread, at.column, thread->round % 4 * 8 + word, 4, varied_bits);
        for (unsigned first = 0; first < 3; first++)
            sum += dot(thread, format, word_of_a(thread, at, word, first), b);
        sum += dot(thread, format, matrix_tile_word(thread, row, word, 4, varied_bits), b);
    }
    return sum;
}
