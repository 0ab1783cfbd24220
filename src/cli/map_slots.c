/* A slot's moves, with the counts that follow them, and what a finished one prints. */
#include "cli/map.h"
#include "cli/terminal.h"
#include "cli/text.h"
#include "cli/value.h"

struct slot *map_add(struct map *map, int64_t line, struct span input) {
    struct slot *slot = map_slot(map, map->read++);
    *slot = (struct slot){SLOT_UNSENT, line, bytes_copy(input)};
    map->held_input += input.length;
    return slot;
}

void map_release(struct map *map, struct slot *slot) {
    if (slot->stage == SLOT_UNSENT)
        map->held_input -= slot->text->length;
    else if (slot->stage == SLOT_ACCEPTED)
        map->unfinished--;
    else
        map->held_output -= slot->text->length;
    bytes_release(slot->text);
    free(slot->complaint);
}

/* A command's stdout, a URL's body or a string, ending in a newline unless it is empty. */
static void append_raw(struct buffer *out, struct span result) {
    struct span text = result;
    if (!value_is_null(result, "exit_code"))
        text = value_at(result, "stdout");
    else if (!value_is_null(result, "status"))
        text = value_at(result, "body");
    if (text.data[0] != '"') {
        if (!value_is_null(result, ""))
            terminal_append_json(out, result);
        return;
    }
    struct buffer plain = {0};
    json_unquote(terminal_is(STDOUT_FILENO) ? &plain : out, text);
    text_append_safe_output(out, buffer_span(&plain), true);
    if (plain.length > 0 && memchr(plain.data, '\033', plain.length))
        buffer_append_text(out, TERMINAL_PLAIN);
    bool needs_newline = plain.length > 0 ? plain.data[plain.length - 1] != '\n'
                                          : out->length > 0 && out->data[out->length - 1] != '\n';
    if (needs_newline)
        buffer_append_char(out, '\n');
    buffer_free(&plain);
}

static void finish(struct map *map, struct slot *slot, struct span task, struct span result,
                   char *complaint) {
    struct buffer *out = &map->scratch;
    buffer_truncate(out, 0);
    if (map->invocation->options[OPTION_RAW])
        append_raw(out, result);
    else
        terminal_append_json(out, map->invocation->options[OPTION_JSON] ? task : result);
    map_release(map, slot);
    *slot = (struct slot){SLOT_DONE, slot->line, bytes_copy(buffer_span(out)), complaint};
    map->held_output += out->length;
    map->done++;
    map->failed += complaint != NULL;
}

void map_fail(struct map *map, struct slot *slot, char *complaint) {
    finish(map, slot, span_of("null"), span_of("null"), complaint);
}

void map_take_task(struct map *map, struct slot *slot, struct span task) {
    /* One pass, since this runs for every line. */
    struct span state = span_of("null");
    struct span result = {0};
    struct span name;
    struct span value;
    for (struct json_cursor members = json_enter(task); json_next(&members, &name, &value);) {
        if (span_equals(name, span_of("\"state\"")))
            state = value;
        else if (span_equals(name, span_of("\"result\"")))
            result = value;
    }
    /* A very large reply to a batch leaves results out, which must then be asked for. */
    if (task_state_is_final(state) && result.data) {
        struct buffer fate = {0};
        if (!value_is(state, "", "succeeded"))
            task_append_fate(&fate, task);
        finish(map, slot, task, result, fate.data);
    } else if (slot->stage == SLOT_UNSENT) {
        map_release(map, slot);
        *slot = (struct slot){SLOT_ACCEPTED, slot->line, bytes_copy(span_of(value_excerpt(task, "id").text))};
        map->unfinished++;
    }
}
