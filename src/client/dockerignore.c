/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The patterns become one nondeterministic automaton, whose states are all followed at once. So a
 * name costs at most its length times that of the file, whatever the patterns are. A folder keeps
 * the states that its path has reached, which also tells whether a later "!" can match below it.
 *
 * The SDKs have the same matcher, and tests/system/dockerignore.json holds all three to Docker's.
 */
#include "client/dockerignore.h"

#include <glib/gi18n.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define WILDCARDS "*?[]\\"

typedef enum {
    STATE_CHARACTER, /* one in its ranges or, if it is negated, one outside them */
    STATE_STAR,      /* any number but of slashes */
    STATE_ANYTHING,  /* any number */
    STATE_OPTIONAL,  /* the next state, or not */
    STATE_FOLDERS,   /* any number, and then a slash */
    STATE_MATCHED,
    STATE_INHERITED, /* follows MATCHED: the pattern matched a folder above */
} StateKind;

typedef struct {
    gunichar low, high;
} Range;

typedef struct {
    StateKind kind;
    gboolean is_exception; /* of a pattern with "!" */
    gboolean is_negated;
    guint first_range, end_range;
    guint64 entered_in; /* the last round in which it was */
} State;

struct CroftDockerignore {
    GArray *states, *ranges;
    GArray *starts; /* of each pattern */
    guint64 round;
};

struct CroftDockerignoreFolder {
    CroftDockerignore *rules;
    GArray *live; /* indexes of states, in the order of their patterns */
};

/* Docker has these because it hands a class to a regular expression. Each pair is a range. */
static const char *const named_classes[][2] = {
    {"[:alnum:]", "09AZaz"},   {"[:alpha:]", "AZaz"},    {"[:blank:]", "\t\t  "},
    {"[:digit:]", "09"},       {"[:graph:]", "!~"},      {"[:lower:]", "az"},
    {"[:print:]", " ~"},       {"[:upper:]", "AZ"},      {"[:space:]", "\t\r  "},
    {"[:punct:]", "!/:@[`{~"}, {"[:xdigit:]", "09AFaf"}, {"[:cntrl:]", "\1\37\177\177"},
};

static State *state_at(const CroftDockerignore *rules, guint index)
{
    return &g_array_index(rules->states, State, index);
}

static State *add_state(CroftDockerignore *rules, StateKind kind)
{
    State state = {kind, .first_range = rules->ranges->len, .end_range = rules->ranges->len};

    g_array_append_val(rules->states, state);
    return state_at(rules, rules->states->len - 1);
}

/* To the newest state. */
static void add_range(CroftDockerignore *rules, gunichar low, gunichar high)
{
    g_array_append_vals(rules->ranges, &(Range){low, high}, 1);
    state_at(rules, rules->states->len - 1)->end_range++;
}

static gboolean skip(const char **at, const char *prefix)
{
    gboolean found = strncmp(*at, prefix, strlen(prefix)) == 0;

    *at += found ? strlen(prefix) : 0;
    return found;
}

/* A character, perhaps after a backslash. 0 at the end, and for one of @reserved without that. */
static gunichar read_character(const char **at, const char *reserved)
{
    if ((!skip(at, "\\") && strchr(reserved, **at) != NULL) || **at == '\0')
        return 0;

    gunichar character = g_utf8_get_char(*at);
    *at = g_utf8_next_char(*at);
    return character;
}

static gboolean parse_range(CroftDockerignore *rules, const char **at)
{
    for (gsize i = 0; i < G_N_ELEMENTS(named_classes); i++) {
        if (!skip(at, named_classes[i][0]))
            continue;
        for (const char *pair = named_classes[i][1]; *pair != '\0'; pair += 2)
            add_range(rules, pair[0], pair[1]);
        return TRUE;
    }

    gunichar low = read_character(at, "-]");
    gunichar high = low != 0 && skip(at, "-") ? read_character(at, "-]") : low;
    add_range(rules, low, high);
    return low != 0 && low <= high;
}

static gboolean parse_class(CroftDockerignore *rules, const char **at)
{
    add_state(rules, STATE_CHARACTER)->is_negated = skip(at, "^");
    do {
        if (!parse_range(rules, at))
            return FALSE;
    } while (!skip(at, "]"));
    return TRUE;
}

/* Two stars are whole folders, except at the end, and at the start of an otherwise plain name. */
static void parse_two_stars(CroftDockerignore *rules, const char **at, gboolean is_first)
{
    gboolean is_suffix = !skip(at, "/") && is_first && strpbrk(*at, WILDCARDS) == NULL;

    if (**at == '\0' || is_suffix) {
        add_state(rules, STATE_ANYTHING);
    } else if (strncmp(*at, "**", 2) != 0) {
        add_state(rules, STATE_OPTIONAL);
        add_state(rules, STATE_FOLDERS);
    }
}

static gboolean parse_pattern(CroftDockerignore *rules, const char *pattern, GError **error)
{
    for (const char *at = pattern; *at != '\0';) {
        gboolean is_first = at == pattern;

        if (skip(&at, "**")) {
            parse_two_stars(rules, &at, is_first);
        } else if (skip(&at, "*")) {
            add_state(rules, STATE_STAR);
        } else if (skip(&at, "?")) {
            add_state(rules, STATE_CHARACTER)->is_negated = TRUE;
            add_range(rules, '/', '/');
        } else if (skip(&at, "[")) {
            if (!parse_class(rules, &at))
                return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                                  _("a class must be like [a-z_]: write \\[ for a bracket"));
        } else {
            gunichar character = read_character(&at, "");

            if (character == 0)
                return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                                  _("it ends with a backslash: write / between folders"));
            add_state(rules, STATE_CHARACTER);
            add_range(rules, character, character);
        }
    }
    add_state(rules, STATE_MATCHED);
    add_state(rules, STATE_INHERITED);
    return TRUE;
}

/* In place. */
static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    while (end > text && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    *end = '\0';
    return text;
}

/* Without ".", without ".." where it can be resolved, and without slashes but between names. */
static char *clean_path(const char *path)
{
    g_auto(GStrv) names = g_strsplit_set(path, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_null_terminated(1, NULL, TRUE);

    for (char **name = names; *name != NULL; name++) {
        gboolean goes_up = g_str_equal(*name, "..");

        if (goes_up && kept->len > 0 && !g_str_equal(kept->pdata[kept->len - 1], ".."))
            g_ptr_array_remove_index(kept, kept->len - 1);
        else if (goes_up ? *path != '/' : **name != '\0' && !g_str_equal(*name, "."))
            g_ptr_array_add(kept, *name);
    }
    return g_strjoinv("/", (char **)kept->pdata);
}

static gboolean parse_line(CroftDockerignore *rules, char *line, GError **error)
{
    if (*line == '#' || *(line = trim(line)) == '\0')
        return TRUE;

    gboolean is_exception = *line == '!';
    if (is_exception && *(line = trim(line + 1)) == '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("a pattern must follow the !"));

    /* Twice, as Docker does: "/ a" is "a". */
    g_autofree char *once = clean_path(line);
    g_autofree char *pattern = clean_path(trim(once));
    guint start = rules->states->len;
    if (!parse_pattern(rules, pattern, error))
        return FALSE;
    g_array_append_val(rules->starts, start);
    for (guint i = start; i < rules->states->len; i++)
        state_at(rules, i)->is_exception = is_exception;
    return TRUE;
}

static GArray *indexes_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(guint));
}

CroftDockerignore *croft_dockerignore_parse(const char *text, GError **error)
{
    g_autoptr(CroftDockerignore) rules = g_new0(CroftDockerignore, 1);

    rules->states = g_array_new(FALSE, FALSE, sizeof(State));
    rules->ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    rules->starts = indexes_new();
    for (guint number = 1; *text != '\0'; number++) {
        gsize length = strcspn(text, "\r\n");
        g_autofree char *line = g_strndup(text, length);

        if (!parse_line(rules, line, error)) {
            g_prefix_error(error, _("line %u: "), number);
            return NULL;
        }
        text += length;
        skip(&text, "\r");
        skip(&text, "\n");
    }
    return g_steal_pointer(&rules);
}

void croft_dockerignore_free(CroftDockerignore *rules)
{
    g_array_unref(rules->states);
    g_array_unref(rules->ranges);
    g_array_unref(rules->starts);
    g_free(rules);
}

/* Adds a state to @live, with those that follow it without a character. They are five at most. */
static void enter(CroftDockerignore *rules, guint index, GArray *live)
{
    State *state = state_at(rules, index);

    if (state->entered_in == rules->round)
        return;
    state->entered_in = rules->round;
    if (state->kind != STATE_OPTIONAL)
        g_array_append_val(live, index);
    if (state->kind == STATE_STAR || state->kind == STATE_ANYTHING || state->kind == STATE_OPTIONAL)
        enter(rules, index + 1, live);
    if (state->kind == STATE_OPTIONAL)
        enter(rules, index + 2, live);
}

static gboolean takes(const CroftDockerignore *rules, const State *state, gunichar character)
{
    for (guint i = state->first_range; i < state->end_range; i++) {
        const Range *range = &g_array_index(rules->ranges, Range, i);

        if (character >= range->low && character <= range->high)
            return !state->is_negated;
    }
    return state->is_negated;
}

static GArray *advance(CroftDockerignore *rules, const GArray *live, gunichar character)
{
    GArray *next = indexes_new();

    rules->round++;
    for (guint i = 0; i < live->len; i++) {
        guint index = g_array_index(live, guint, i);
        const State *state = state_at(rules, index);
        StateKind kind = state->kind;

        if (kind == STATE_ANYTHING || kind == STATE_FOLDERS || kind == STATE_INHERITED ||
            (kind == STATE_STAR && character != '/'))
            enter(rules, index, next);
        if (kind == STATE_FOLDERS ? character == '/' : takes(rules, state, character))
            enter(rules, index + 1, next);
    }
    return next;
}

/* Takes @live. */
static CroftDockerignoreFolder *folder_new(CroftDockerignore *rules, GArray *live)
{
    return g_memdup2(&(CroftDockerignoreFolder){rules, live}, sizeof(CroftDockerignoreFolder));
}

CroftDockerignoreFolder *croft_dockerignore_top(CroftDockerignore *rules)
{
    GArray *live = indexes_new();

    rules->round++;
    for (guint i = 0; i < rules->starts->len; i++)
        enter(rules, g_array_index(rules->starts, guint, i), live);
    return folder_new(rules, live);
}

void croft_dockerignore_folder_free(CroftDockerignoreFolder *folder)
{
    g_array_unref(folder->live);
    g_free(folder);
}

/* A byte that is not UTF-8 counts as one character. */
static GArray *advance_over_name(const CroftDockerignoreFolder *folder, const char *name)
{
    GArray *live = g_array_ref(folder->live);

    while (*name != '\0') {
        gunichar character = g_utf8_get_char_validated(name, -1);
        gboolean is_valid = g_unichar_validate(character);
        g_autoptr(GArray) before = live;

        live = advance(folder->rules, before, is_valid ? character : REPLACEMENT_CHARACTER);
        name = is_valid ? g_utf8_next_char(name) : name + 1;
    }
    return live;
}

gboolean croft_dockerignore_excludes(const CroftDockerignoreFolder *folder, const char *name,
                                     CroftDockerignoreFolder **below)
{
    CroftDockerignore *rules = folder->rules;
    g_autoptr(GArray) reached = advance_over_name(folder, name);
    g_autoptr(GArray) live = g_array_copy(reached);
    gboolean is_excluded = FALSE;
    guint decisive = 0;

    /* The last match decides. As in Docker, one that changes nothing is not inherited. */
    for (guint i = 0; i < live->len; i++) {
        guint *index = &g_array_index(live, guint, i);
        const State *state = state_at(rules, *index);

        if (state->kind == STATE_MATCHED && state->is_exception == is_excluded)
            state = state_at(rules, ++*index);
        if (state->kind == STATE_INHERITED) {
            is_excluded = !state->is_exception;
            decisive = *index;
        }
    }

    g_autoptr(GArray) inside = advance(rules, live, '/');
    gboolean may_include = !is_excluded;
    for (guint i = 0; i < inside->len && !may_include; i++) {
        guint index = g_array_index(inside, guint, i);

        may_include = index > decisive && state_at(rules, index)->is_exception;
    }
    *below = may_include ? folder_new(rules, g_steal_pointer(&inside)) : NULL;
    return is_excluded;
}
