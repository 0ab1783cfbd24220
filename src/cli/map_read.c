/* From the bytes on stdin to an input for each line that is not blank. */
#include "base/json_scan.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/map.h"
#include "cli/terminal.h"

#include <errno.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { READ_AT_ONCE = 64 * KIB, LINE_LIMIT = 64 * MIB };

void map_open_input(struct map *map) {
    const struct invocation *invocation = map->invocation;
    struct map_reader *reader = &map->reader;
    bool has_pairs = invocation->operand_count > 1;
    if (has_pairs && !input_check_pairs(invocation->operands + 1, invocation->operand_count - 1))
        die(STATUS_USAGE, "no pair has a place for the line; add one, as in src={}");
    if (has_pairs && invocation->options[OPTION_TEXT])
        die(STATUS_USAGE, "pairs take each line as text already; remove --text");
    reader->form = has_pairs                          ? LINES_FILL_PAIRS
                   : invocation->options[OPTION_TEXT] ? LINES_ARE_TEXT
                                                      : LINES_ARE_JSON;
    struct stat details;
    if (fstat(STDIN_FILENO, &details) == 0 && S_ISREG(details.st_mode))
        reader->size = details.st_size - lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (terminal_is(STDIN_FILENO))
        complain("type an input a line, and Ctrl-D to end");
}

void map_read_input(struct map *map) {
    struct map_reader *reader = &map->reader;
    buffer_consume(&reader->unread, reader->start);
    reader->searched -= reader->start;
    reader->start = 0;
    ssize_t got = read(STDIN_FILENO, buffer_reserve(&reader->unread, READ_AT_ONCE), READ_AT_ONCE);
    if (got > 0) {
        buffer_advance(&reader->unread, (size_t)got);
    } else if (got == 0) {
        reader->has_ended = true;
    } else if (errno != EINTR && errno != EAGAIN) {
        complain("cannot read the input: %m");
        map->send_status = STATUS_FAILED;
    }
}

static bool starts_with(struct span text, const char *start) {
    return text.length >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static bool make_input(const struct map *map, struct span line, struct buffer *out, struct fault *fault) {
    const struct invocation *invocation = map->invocation;
    if (map->reader.form == LINES_FILL_PAIRS)
        return input_from_pairs(invocation->operands + 1, invocation->operand_count - 1, &line, out, fault);
    if (map->reader.form == LINES_ARE_TEXT)
        return input_from_text(line, out, fault);
    if (!json_check(&line, fault)) {
        const char *column = strstr(fault->message, "column");
        return fault_set(fault, NULL, "not JSON (%s); for plain text add --text or name={}",
                         column ?: fault->message);
    }
    buffer_append(out, line.data, line.length);
    return true;
}

static void take_line(struct map *map, struct span line) {
    struct map_reader *reader = &map->reader;
    if (++reader->line == 1 && (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff")))
        die(STATUS_USAGE, "the input is in UTF-16; pipe it through iconv -f UTF-16 -t UTF-8");
    /* On any line, since files are joined with cat. */
    if (starts_with(line, BYTE_ORDER_MARK))
        line = (struct span){line.data + strlen(BYTE_ORDER_MARK), line.length - strlen(BYTE_ORDER_MARK)};
    line.length -= line.length > 0 && line.data[line.length - 1] == '\r';
    if (strspn(line.data, " \t\r") >= line.length)
        return;
    struct fault fault;
    buffer_truncate(&map->scratch, 0);
    bool is_valid = line.length <= LINE_LIMIT
                        ? make_input(map, line, &map->scratch, &fault)
                        : fault_set(&fault, NULL, "longer than the limit of %d MiB", (int)(LINE_LIMIT / MIB));
    struct slot *slot = map_add(map, reader->line, buffer_span(&map->scratch));
    if (!is_valid)
        map_fail(map, slot, xstrdup(fault.message));
}

bool map_take_lines(struct map *map) {
    struct map_reader *reader = &map->reader;
    struct span unread = buffer_span(&reader->unread);
    while (!reader->is_spent && !map->send_status && map->read - map->printed < map->slot_count &&
           map->held_input < HELD_INPUT_MAX) {
        const char *newline = memchr(unread.data + reader->searched, '\n', unread.length - reader->searched);
        reader->searched = newline ? (size_t)(newline - unread.data) : unread.length;
        struct span line = {unread.data + reader->start, reader->searched - reader->start};
        bool is_whole = newline || reader->has_ended;
        /* The margin is for a mark and a CR, which take_line does not count. */
        if (!is_whole && !reader->is_skipping && line.length <= LINE_LIMIT + sizeof BYTE_ORDER_MARK)
            return true;
        if (!reader->is_skipping)
            take_line(map, line);
        reader->is_skipping = !is_whole;
        reader->searched += newline != NULL;
        reader->used += (int64_t)(reader->searched - reader->start);
        reader->start = reader->searched;
        reader->is_spent = reader->has_ended && reader->start == unread.length;
        if (!is_whole)
            return true;
    }
    return false;
}
