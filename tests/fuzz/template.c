/* A byte that picks the use, a template on one line, and then the task's input. */
#include "runner/template.h"
#include "fuzz/fuzz.h"

enum { MAX_LENGTH = 300, USE_COUNT = TEMPLATE_URL + 1 };

static size_t count_among(struct span text, const char *set, size_t set_size) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += memchr(set, text.data[i], set_size) != NULL;
    return count;
}

/* No value may add a character that means something where the text is going. */
static void check_contained(const struct template *template, struct span text) {
    static const struct span MEANINGFUL[USE_COUNT] = {
        [TEMPLATE_STDIN] = {"", 0},        [TEMPLATE_VARIABLE] = {"\0", 1},
        [TEMPLATE_OPERAND] = {"\0", 1},    [TEMPLATE_ARGUMENT] = {"\0", 1},
        [TEMPLATE_HEADER] = {"\0\r\n", 3}, [TEMPLATE_URL] = {"\0\r\n /\\?#&=@:", 12},
    };
    struct span set = MEANINGFUL[template->use];
    size_t own = 0;
    for (size_t i = 0; i < template->count; i++)
        if (template->parts[i].kind == PART_TEXT)
            own += count_among(span_of(template->parts[i].text), set.data, set.length);
    REQUIRE(count_among(text, set.data, set.length) == own);
}

static void render(const struct template *template, const char *source, struct input input) {
    struct buffer out = {0};
    struct fault fault = {0};
    if (template_render(template, &(struct template_values){input, "id"}, &out, &fault)) {
        check_contained(template, buffer_span(&out));
        REQUIRE(!template_is_constant(template) || span_equals(buffer_span(&out), span_of(source)));
        REQUIRE(!template->uses_input || template->uses_task_id ||
                out.length <= MAX(MAX_LENGTH, strlen(source)));
        if (template->use == TEMPLATE_ARGUMENT && template->count == 1 && template->uses_input)
            REQUIRE(out.length == 0 || out.data[0] != '-' || is_json(buffer_span(&out)));
    } else {
        REQUIRE(is_explained(&fault) && template->uses_input);
    }
    buffer_free(&out);
}

static void fuzz(struct span input) {
    enum template_use use = take_byte(&input) % USE_COUNT;
    char *source = take_line(&input);
    struct template template;
    struct fault fault = {0};
    if (template_compile(&template, source, use, MAX_LENGTH, &fault)) {
        render(&template, source, (struct input){input, "application/octet-stream"});
        if (json_check(&input, &fault))
            render(&template, source, (struct input){input});
    } else {
        REQUIRE(is_explained(&fault));
    }
    template_free(&template);
    free(source);
}
