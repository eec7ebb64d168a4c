#include "core/isa/screen/source.h"

#include "core/isa/template.h"
#include "core/model/allocate.h"
#include "core/model/text.h"

#include "kernel_sources.h"

#include <ctype.h>
#include <string.h>

#define PTX_THREADS 512
#define OPENCL_THREADS 256

struct selection selection_of(unsigned family, const struct arch *arch, bool is_ptx) {
    unsigned ptx_threads = families[family].threads ? families[family].threads : PTX_THREADS;
    struct selection selection = {family, is_ptx, is_ptx ? ptx_threads : OPENCL_THREADS};
    for (size_t i = 0; i < SCREEN_TEST_COUNT; i++) {
        const struct screen_test *test = &screen_tests[i];
        bool is_in_ptx = test->ptx && arch_has(arch, FEATURE_PTX_SM70 | test->needs);
        bool is_in_opencl = !test->is_ptx_only && (test->ptx || arch_has(arch, test->needs));
        selection.has[i] = test->family == family && (is_ptx ? is_in_ptx : is_in_opencl);
    }
    return selection;
}

bool test_uses(const struct screen_test *test, enum view view) {
    return test->operands == view || test->result == view;
}

/* A kernel may declare more than 48 KiB only for the target sm_90a, where the driver keeps 1 KiB.
 */
static uint64_t ptx_shared_bytes(const struct selection *selection, const struct arch *arch) {
    unsigned wanted = families[selection->family].shared_bytes;
    if (wanted == ALL_SHARED)
        return (arch_has(arch, FEATURE_WGMMA) && !selection->has_old_driver ? arch->shared_kib - 1
                                                                            : 48) *
               KIB;
    return wanted ? wanted : 32 * selection->threads;
}

static unsigned result_words(const struct selection *selection) {
    return selection_offset(selection, NULL) - families[selection->family].words - 1;
}

/* Where the host computes no digest, every second word is only added, which the assembler joins
 * with the rotation before it. That halves the cost of a matrix's results. The price: flips of
 * the top bit in just that word and the next cancel, but those two share no row or column. */
static void write_fold(FILE *out, const struct screen_test *test, unsigned digest, unsigned place,
                       unsigned word) {
    if (test->tolerance > 0 && word % 2 == 1)
        fprintf(out, "add.s32 digest%u, digest%u, result%u;\n", digest, digest, place + word);
    else
        fprintf(out,
                "mad.lo.s32 t, digest%u, 0x2c9277b5, result%u;\n"
                "shf.r.wrap.b32 digest%u, t, t, 19;\n",
                digest, place + word, digest);
}

static void write_ptx_test(FILE *out, const struct screen_test *test, unsigned digest,
                           unsigned place) {
    unsigned results = test_results(test), words = view_words(test->result);
    fprintf(out, "{\n.reg .b32 r;\n.reg .b64 R;\n.reg .b32 r<%u>;\n.reg .b64 R<%u>;\n%s;\n",
            results, results, test->ptx);
    for (unsigned k = 0; k < results; k++) {
        char number[12] = "";
        unsigned first = place + k * words;
        if (results > 1)
            text_format(number, sizeof number, "%u", k);
        if (words == 2)
            fprintf(out, "mov.b64 {result%u, result%u}, R%s;\n", first, first + 1, number);
        else
            fprintf(out, "mov.b32 result%u, r%s;\n", first, number);
    }
    for (unsigned word = 0; word < results * words; word++)
        write_fold(out, test, digest, place, word);
    fputs("}\n", out);
}

static char *ptx_body(const struct selection *selection) {
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    unsigned words = families[selection->family].words, digest = 0;
    for (unsigned word = 0; word < words; word++)
        fprintf(out, "mov.b32 %c, word%u;\n", 'a' + word, word);
    for (unsigned pair = 0; pair < MIN(words / 2, 4); pair++)
        fprintf(out, "mov.b64 %c, {word%u, word%u};\n", 'A' + pair, 2 * pair, 2 * pair + 1);
    EACH_SELECTED (test, selection)
        write_ptx_test(out, test, digest++, selection_offset(selection, test) - words - 1);
    return text_stream_close(&stream);
}

/* Drops comments and empty statements, and ends a line after each statement and label. */
static void split_lines(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool is_line_start = to == text || to[-1] == '\n';
        if (text_starts_with(from, "//"))
            from = strchr(from, '\n');
        else if (*from == ' ' && !is_line_start && strchr(";:", to[-1]))
            *to++ = '\n';
        else if (!(is_line_start && (isspace((unsigned char)*from) || *from == ';')) &&
                 !(*from == ';' && to[-1] == ';'))
            *to++ = *from;
    }
    *to = '\0';
}

static void write_entry(FILE *out, const struct selection *selection, const struct arch *arch) {
    const struct family *family = &families[selection->family];
    AUTO_FREE char *body = ptx_body(selection);
    template_write(out, kernel_screen_family.text,
                   FIELDS({"name", family->name}, {"threads", .number = selection->threads},
                          {"shared_bytes", .number = (unsigned)ptx_shared_bytes(selection, arch)},
                          {"tests", .number = selection_count(selection)},
                          {"results", .number = result_words(selection)},
                          {"words", .number = family->words},
                          {"prologue", family->prologue ? family->prologue : ""},
                          {"setup", family->setup ? family->setup : ""}, {"body", body}));
}

char *screen_ptx(const struct selection *selections, size_t count, const struct arch *arch) {
    /* The oldest version of PTX that has a target's instructions, so that old drivers take it. */
    static const struct {
        enum feature feature;
        const char *name;
        unsigned version;
    } targets[] = {
        {FEATURE_WGMMA, "sm_90a", 80},   {FEATURE_PTX_SM90, "sm_90", 80},
        {FEATURE_MMA_FP8, "sm_89", 81},  {FEATURE_MMA_M16N8K16, "sm_80", 71},
        {FEATURE_PTX_SM75, "sm_75", 70}, {0, "sm_70", 64},
    };
    size_t target = 0;
    while (!arch_has(arch, targets[target].feature))
        target++;
    unsigned version = targets[target].version;
    for (size_t i = 0; i < count; i++)
        version = MAX(version, families[selections[i].family].ptx_version);
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    fprintf(out, ".version %u.%u\n.target %s\n.address_size 64\n", version / 10, version % 10,
            targets[target].name);
    for (size_t i = 0; i < count; i++)
        write_entry(out, &selections[i], arch);
    char *text = text_stream_close(&stream);
    split_lines(text);
    return text;
}

static void write_opencl_test(FILE *out, const struct screen_test *test, unsigned digest,
                              unsigned place) {
    static const struct {
        const char *name, *type;
    } views[] = {
        [VIEW_U32] = {"U32", "uint"},   [VIEW_S32] = {"S32", "int"},
        [VIEW_U64] = {"U64", "ulong"},  [VIEW_F32] = {"F32", "float"},
        [VIEW_F64] = {"F64", "double"}, [VIEW_F16X2] = {"F16X2", "half"},
    };
    const char *operands = views[test->operands].name, *result = views[test->result].name;
    unsigned results = test_results(test), words = view_words(test->result);
    fprintf(out, "{ /* %s */\nulong bits[%u] = {0};\n", test->name, results);
    fprintf(out, "EACH(part, %d) {\nconst uint shift = 16 * part;\n",
            1 + test_uses(test, VIEW_F16X2));
    fprintf(out, "const %s a = READ_%s(0), b = READ_%s(1), c = READ_%s(2);\n",
            views[test->operands].type, operands, operands, operands);
    if (results > 1)
        fprintf(out, "%s r[%u];\n", views[test->result].type, results);
    else
        fprintf(out, "%s r;\n", views[test->result].type);
    fprintf(out, "%s%s;\n", test->code ? "" : "r = ", test->code ? test->code : test->expression);
    fprintf(out, "EACH(k, %u) bits[k] |= BITS_%s(%s);\n}\n", results, result,
            results > 1 ? "r[k]" : "r");
    fprintf(out, "EACH(i, %u) FOLD(%u, %u + i, bits[i / %u] >> i %% %u * 32);\n}\n",
            results * words, digest, place, words, words);
}

char *screen_opencl(const struct selection *selections, size_t count, uint64_t local_bytes) {
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    unsigned all_shared_words = (unsigned)(MIN(local_bytes, 256 * KIB) / KIB * KIB / 4);
    fputs(kernel_screen.text, out);
    for (const struct selection *s = selections; s < selections + count; s++) {
        const struct family *family = &families[s->family];
        unsigned digest = 0;
        fprintf(out, "\nBEGIN_FAMILY(%s, %u, %u, %u, %u)\n", family->name, family->words,
                selection_count(s), result_words(s),
                family->shared_bytes == ALL_SHARED ? all_shared_words : OPENCL_THREADS);
        EACH_SELECTED (test, s)
            write_opencl_test(out, test, digest++, selection_offset(s, test) - family->words - 1);
        fprintf(out, "END_FAMILY(%u, %u, %u)\n", family->words, digest, result_words(s));
    }
    return text_stream_close(&stream);
}
