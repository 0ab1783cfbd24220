#include "runner/injection.h"

#include <ctype.h>

/* Lists of names are words with a space on each side. Options are given by their letters. */

/* A program that runs the one named after its own options and operands. */
static const struct wrapper {
    const char *names;
    const char *value_options;
    size_t operands;
} WRAPPERS[] = {
    {" busybox toybox nohup setsid setpriv prlimit unshare tini dumb-init chronic ", "", 0},
    {" chroot chrt taskset gosu su-exec ", "", 1},
    {" env ", "uC", 0},
    {" flock ", "wE", 1},
    {" nice ionice ", "nc", 0},
    {" stdbuf ", "ioe", 0},
    {" strace time ", "eo", 0},
    {" sudo doas runuser ", "CDghpRrTtUu", 0},
    {" timeout ", "ks", 1},
    {" xargs ", "adEILnPs", 0},
    {" xvfb-run ", "efnps", 0},
};

static const char WRAPPER_VALUE_OPTIONS[] =
    " --adjustment --arg-file --chdir --class --classdata --delimiter --error --format --group --input"
    " --kill-after --max-args --max-procs --output --regid --reuid --signal --timeout --unset --user --wait ";

/* A program that runs its first operand, unless an option gave it the script. */
static const struct interpreter {
    const char *names;
    const char *script_options; /* their value is the script */
    const char *code_options;   /* their value changes what is run */
    const char *data_options;   /* their value is harmless */
    const char *example;
    bool is_shell;         /* -c takes no value: it makes the first operand the script */
    bool script_goes_last; /* no option follows the script */
} INTERPRETERS[] = {
    {" sh ash bash csh dash fish ksh mksh rbash tcsh zsh ", "", "oO", "",
     "[sh, -c, 'cat \"$1\"', sh, \"{{input.file}}\"]", .is_shell = true},
    {" python pypy ", "cm", "WX", "", "[python3, -c, 'import sys; print(sys.argv[1])', \"{{input.name}}\"]",
     .script_goes_last = true},
    {" node nodejs ", "e", "r", "", "[node, -e, 'console.log(process.argv[1])', \"{{input.name}}\"]"},
    {" perl ", "eE", "IMm", "", "[perl, -e, 'print $ARGV[0]', \"{{input.name}}\"]"},
    {" ruby ", "e", "CIr", "", "[ruby, -e, 'puts ARGV[0]', \"{{input.name}}\"]"},
    {" php ", "rf", "cd", "", "[php, -r, 'echo $argv[1];', \"{{input.name}}\"]"},
    {" awk gawk mawk ", "ef", "", "Fv", "[awk, -v, \"name={{input.name}}\", 'BEGIN { print name }']"},
};

static const struct interpreter *const SHELL = &INTERPRETERS[0];

static const char SCRIPT_OPTIONS[] = " --command --eval --print ";
static const char CODE_OPTIONS[] = " --import --init-file --loader --rcfile --require ";

/* These give a shell the value of -c, and these all their arguments. */
static const char SHELL_CALLERS[] = " flock runuser script sg su ";
static const char SHELL_JOINERS[] = " ssh watch ";

static const char CODE_VARIABLES[] =
    " BASH_ENV CLASSPATH GCONV_PATH GIT_SSH GIT_SSH_COMMAND JAVA_TOOL_OPTIONS NODE_OPTIONS NODE_PATH PATH"
    " PERL5LIB PERL5OPT PS4 PYTHONHOME PYTHONPATH RUBYLIB RUBYOPT SHELL SHELLOPTS ZDOTDIR ";

struct command_line {
    char *const *words;
    const struct template *templates;
    size_t count;
    const char *xargs_marker; /* what xargs -I replaces with its input, or NULL */
    bool stdin_has_input;
    struct fault *fault;
};

static bool is_listed(const char *list, struct span word) {
    for (const char *at = list + 1; *at; at += strcspn(at, " ") + 1)
        if (span_equals((struct span){at, strcspn(at, " ")}, word))
            return true;
    return false;
}

/* Without its folder or version: /usr/bin/python3.11 is python. */
static struct span program_name(const char *word) {
    const char *slash = strrchr(word, '/');
    struct span name = span_of(slash ? slash + 1 : word);
    while (name.length > 0 && strchr("0123456789.", name.data[name.length - 1]))
        name.length--;
    return name;
}

static bool has_input(const struct command_line *line, size_t at) {
    return at < line->count && (line->templates[at].uses_input ||
                                (line->xargs_marker && strstr(line->words[at], line->xargs_marker)));
}

static bool refuse_program(const struct command_line *line, size_t at) {
    fault_set(line->fault, NULL,
              "a task's input would choose what is run; name the program or script here, and give each "
              "one a handler of its own");
    return fault_within(line->fault, "[%zu]", at);
}

static bool refuse_script(const struct command_line *line, size_t at, const struct interpreter *interpreter) {
    fault_set(line->fault, NULL,
              "a task's input would become part of a script, so a client could run anything; pass it as an "
              "argument that the script reads (\"$1\" in a shell): %s",
              interpreter->example);
    return fault_within(line->fault, "[%zu]", at);
}

bool injection_check_variable(struct span name, struct fault *fault) {
    if (!is_listed(CODE_VARIABLES, name) && !(name.length > 3 && memcmp(name.data, "LD_", 3) == 0))
        return true;
    return fault_set(fault, NULL,
                     "%.*s decides what code is run, so a task's input cannot set it; give it a fixed value",
                     (int)name.length, name.data);
}

enum option_role { OPTION_PLAIN, OPTION_DATA, OPTION_CODE, OPTION_SCRIPT };

/* Reads the option at `*at`, and moves to its value if that is the next word. */
static enum option_role read_option(const struct command_line *line, const struct interpreter *interpreter,
                                    size_t *at) {
    const char *word = line->words[*at];
    if (word[1] == '-') {
        struct span name = {word, strcspn(word, "=")};
        enum option_role role = is_listed(SCRIPT_OPTIONS, name) ? OPTION_SCRIPT
                                : is_listed(CODE_OPTIONS, name) ? OPTION_CODE
                                                                : OPTION_PLAIN;
        *at += role != OPTION_PLAIN && word[name.length] == '\0';
        return role;
    }
    for (const char *letter = word + 1; isalnum((unsigned char)*letter); letter++) {
        enum option_role role = strchr(interpreter->script_options, *letter) ? OPTION_SCRIPT
                                : strchr(interpreter->code_options, *letter) ? OPTION_CODE
                                : strchr(interpreter->data_options, *letter) ? OPTION_DATA
                                                                             : OPTION_PLAIN;
        if (role != OPTION_PLAIN) {
            *at += letter[1] == '\0' || interpreter->is_shell;
            return role;
        }
    }
    return OPTION_PLAIN;
}

static bool is_option(const char *word, const struct interpreter *interpreter) {
    return (word[0] == '-' || (word[0] == '+' && interpreter->is_shell)) && word[1] != '\0';
}

static bool has_letter(const char *option, char letter) {
    return option[1] != '-' && strchr(option, letter);
}

/* `certain` is false for a word that is only named like an interpreter, somewhere among the arguments of
 * another program, such as docker. Only an explicit script is refused then. */
static bool check_interpreter(const struct command_line *line, size_t program,
                              const struct interpreter *interpreter, bool certain) {
    bool has_script = false;
    bool operand_is_script = false;
    bool reads_stdin = program + 1 == line->count;
    size_t at = program + 1;
    while (at < line->count && is_option(line->words[at], interpreter)) {
        const char *option = line->words[at];
        operand_is_script |= interpreter->is_shell && has_letter(option, 'c');
        reads_stdin |= interpreter->is_shell && has_letter(option, 's');
        enum option_role role = read_option(line, interpreter, &at);
        if (has_input(line, at) && (role == OPTION_SCRIPT || (certain && role != OPTION_DATA)))
            return refuse_script(line, at, interpreter);
        has_script |= role == OPTION_SCRIPT;
        at++;
        if (strcmp(option, "--") == 0 || (has_script && interpreter->script_goes_last))
            break;
    }
    if (has_script || !(certain || operand_is_script))
        return true;
    reads_stdin |= at < line->count && is_listed(" - /dev/stdin ", span_of(line->words[at]));
    if (reads_stdin && !operand_is_script)
        return !line->stdin_has_input || refuse_script(line, program, interpreter);
    return !has_input(line, at) || refuse_script(line, at, interpreter);
}

static bool check_shell_caller(const struct command_line *line, size_t program) {
    for (size_t at = program + 1; at < line->count; at++) {
        const char *word = line->words[at];
        bool is_short = word[0] == '-' && has_letter(word, 'c');
        if (!is_short && strncmp(word, "--command", 9) != 0)
            continue;
        size_t script = at + (is_short ? strchr(word, 'c')[1] == '\0' : !strchr(word, '='));
        return !has_input(line, script) || refuse_script(line, script, SHELL);
    }
    return true;
}

/* For programs that split or join the words from `start` on into a new command line. */
static bool check_no_input(const struct command_line *line, size_t start) {
    for (size_t at = start; at < line->count; at++) {
        if (has_input(line, at)) {
            fault_set(line->fault, NULL,
                      "this argument is parsed again as a command line, so a client could run anything; pass "
                      "the input on stdin, or as \"$1\": %s",
                      SHELL->example);
            return fault_within(line->fault, "[%zu]", at);
        }
    }
    return true;
}

/* Moves past a wrapper's option, and past its value. */
static size_t skip_wrapper_option(struct command_line *line, const struct wrapper *wrapper, size_t at) {
    const char *word = line->words[at];
    if (word[1] == '-')
        return at + 1 + is_listed(WRAPPER_VALUE_OPTIONS, span_of(word));
    const char *letter = strpbrk(word, wrapper->value_options);
    if (!letter)
        return at + 1;
    if (*letter == 'I' && line->stdin_has_input)
        line->xargs_marker = letter[1] ? letter + 1 : line->words[at + 1];
    return at + 1 + (letter[1] == '\0');
}

static bool check_program(struct command_line *line, size_t program, bool certain);

static bool check_wrapper(struct command_line *line, size_t program, const struct wrapper *wrapper) {
    bool is_env = is_listed(" env ", program_name(line->words[program]));
    size_t operands = wrapper->operands;
    size_t at = program + 1;
    while (at < line->count) {
        const char *word = line->words[at];
        struct span name = {word, strcspn(word, "={")};
        if (word[0] == '-') {
            if (is_env && (strncmp(word, "-S", 2) == 0 || strncmp(word, "--split-string", 14) == 0))
                return check_no_input(line, at);
            at = skip_wrapper_option(line, wrapper, at);
        } else if (operands > 0) {
            operands--;
            at++;
        } else if (word[name.length] == '=' && (is_env || strstr(wrapper->names, " sudo "))) {
            if (has_input(line, at) && !injection_check_variable(name, line->fault))
                return fault_within(line->fault, "[%zu]", at);
            at++;
        } else {
            return check_program(line, at, true);
        }
    }
    return true;
}

static bool check_program(struct command_line *line, size_t program, bool certain) {
    if (has_input(line, program))
        return !certain || refuse_program(line, program);
    struct span name = program_name(line->words[program]);
    for (size_t i = 0; i < COUNT_OF(INTERPRETERS); i++)
        if (is_listed(INTERPRETERS[i].names, name))
            return check_interpreter(line, program, &INTERPRETERS[i], certain);
    if (!certain)
        return true;
    if (is_listed(SHELL_JOINERS, name))
        return check_no_input(line, program + 1);
    if (is_listed(SHELL_CALLERS, name) && !check_shell_caller(line, program))
        return false;
    for (size_t i = 0; i < COUNT_OF(WRAPPERS); i++)
        if (is_listed(WRAPPERS[i].names, name))
            return check_wrapper(line, program, &WRAPPERS[i]);
    return true;
}

bool injection_check_command(const struct handler *handler, const struct template *arguments,
                             bool stdin_has_input, struct fault *fault) {
    struct command_line line = {.words = handler->argv.items,
                                .templates = arguments,
                                .count = handler->argv.count,
                                .stdin_has_input = stdin_has_input,
                                .fault = fault};
    for (size_t at = 0; at < line.count; at++) {
        bool certain = at == 0 || is_listed(" -exec -execdir ", span_of(line.words[at - 1]));
        if (!check_program(&line, at, certain))
            return false;
    }
    return true;
}
