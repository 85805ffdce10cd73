/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/steps-parse.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/names.h"

/* Raise it when steps.sh comes to make another disk of the same step. */
#define CACHE_VERSION "steps 1"
#define TEXT_CHARACTERS_MAX 200
#define HASH_DIGITS 64
#define MODE_DIGITS_MAX 5

void croft_step_free(CroftStep *step)
{
    g_free(step->text);
    g_strfreev(step->call);
    g_free(step->user);
    g_free(step->files);
    g_free(step);
}

char *croft_step_escape(const char *text)
{
    GString *escaped = g_string_new(NULL);

    for (; *text != '\0'; text++) {
        gboolean expands = g_ascii_isalpha(text[1]) || text[1] == '_' || text[1] == '{';

        if (strchr("\"\\`", *text) != NULL || (*text == '$' && !expands))
            g_string_append_c(escaped, '\\');
        g_string_append_c(escaped, *text);
    }
    return g_string_free(escaped, FALSE);
}

gboolean croft_files_hash_check(const char *hash, GError **error)
{
    return (strlen(hash) == HASH_DIGITS && strspn(hash, "0123456789abcdef") == HASH_DIGITS) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("The files' hash must be %d hexadecimal digits in lower case"),
                      HASH_DIGITS);
}

static gboolean check_length(const char *argument, GError **error)
{
    return strlen(argument) <= CROFT_STEP_ARGUMENT_BYTES_MAX ||
           croft_fail(error, CROFT_ERROR_TOO_LARGE,
                      _("A command or an argument may have %s: put the rest in a file"),
                      CROFT_STEP_ARGUMENT_BYTES_MAX_TEXT);
}

static gboolean fail_usage(GError **error, const char *usage)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Its arguments must be %s"), usage);
}

static void add_escaped(GStrvBuilder *call, const char *text)
{
    g_autofree char *escaped = croft_step_escape(text);

    g_strv_builder_add(call, escaped);
}

static gboolean read_run(CroftStep *step, const char **arguments, gsize count, GStrvBuilder *call,
                         GError **error)
{
    if (count < 1 || count > 2)
        return fail_usage(error, _("a command, and perhaps a user"));
    g_free(step->user);
    step->user = count == 2 && *arguments[1] != '\0' ? g_strdup(arguments[1]) : NULL;
    g_strv_builder_add(call, arguments[0]);
    return TRUE;
}

static gboolean read_copy(CroftStep *step, const char **arguments, gsize count, GStrvBuilder *call,
                          GError **error)
{
    const char *mode = count > 3 ? arguments[3] : "";

    if (count < 2 || count > 4 || *arguments[0] == '\0' || *arguments[1] == '\0' ||
        strlen(mode) > MODE_DIGITS_MAX ||
        (*mode != '\0' && !g_ascii_string_to_unsigned(mode, 8, 0, CROFT_FILE_MODE_MAX, NULL, NULL)))
        return fail_usage(error, _("a source, a target, and perhaps an owner and an octal mode"));

    g_autofree char *rooted = g_strconcat("/./", arguments[0], NULL);
    g_autofree char *source = g_canonicalize_filename(rooted, "/");
    g_strv_builder_add(call, source);
    add_escaped(call, arguments[1]);
    add_escaped(call, count > 2 ? arguments[2] : "");
    g_strv_builder_add(call, mode);
    return croft_files_hash_check(step->files, error);
}

static gboolean read_env(CroftStep *step, const char **arguments, gsize count, GStrvBuilder *call,
                         GError **error)
{
    if (count == 0 || count % 2 != 0)
        return fail_usage(error, _("pairs of a name and a value"));
    for (; *arguments != NULL; arguments += 2) {
        g_autofree char *quoted = croft_quote(arguments[0]);

        if (!croft_variable_name_is_valid(arguments[0]))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s is not a variable's name: use letters, digits and underscores"),
                              quoted);
        g_strv_builder_add(call, arguments[0]);
        add_escaped(call, arguments[1]);
    }
    return TRUE;
}

static gboolean read_one(CroftStep *step, const char **arguments, gsize count, GStrvBuilder *call,
                         GError **error)
{
    if (count != 1 || *arguments[0] == '\0')
        return fail_usage(error, _("one name"));
    add_escaped(call, arguments[0]);
    return TRUE;
}

static const struct {
    const char *verb;
    gboolean (*read)(CroftStep *step, const char **arguments, gsize count, GStrvBuilder *call,
                     GError **error);
    gboolean sets_defaults;
} types[] = {
    {"run", read_run},           {"copy", read_copy},      {"env", read_env, TRUE},
    {"workdir", read_one, TRUE}, {"user", read_one, TRUE},
};

/* Of ENV, only the names: the log is kept, and a value may be a secret. */
static char *describe(const char *verb, const char **arguments, gsize count)
{
    g_autofree char *type = g_ascii_strup(verb, -1);
    g_autoptr(GString) text = g_string_new(type);
    gboolean is_env = g_str_equal(verb, "env");

    for (gsize i = 0; i < (g_str_equal(verb, "run") ? 1 : count); i += is_env ? 2 : 1)
        g_string_append_printf(text, *arguments[i] != '\0' ? " %s" : "%s", arguments[i]);
    g_strdelimit(text->str, "\t\r\n", ' ');
    if (g_utf8_strlen(text->str, -1) > TEXT_CHARACTERS_MAX) {
        g_string_truncate(text,
                          g_utf8_offset_to_pointer(text->str, TEXT_CHARACTERS_MAX) - text->str);
        g_string_append(text, "...");
    }
    return g_strdup(text->str);
}

static CroftStep *parse_step(GVariant *given, GError **error)
{
    g_autoptr(CroftStep) step = g_new0(CroftStep, 1);
    g_autoptr(GStrvBuilder) call = g_strv_builder_new();
    g_autofree const char **arguments = NULL;
    const char *type, *files;
    gsize kind = 0, count = 0;

    g_variant_get(given, "(&s^a&s&sb)", &type, &arguments, &files, &step->force);
    while (kind < G_N_ELEMENTS(types) && g_ascii_strcasecmp(type, types[kind].verb) != 0)
        kind++;
    if (kind == G_N_ELEMENTS(types)) {
        g_autofree char *quoted = croft_quote(type);

        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s is not one of RUN, COPY, ENV, WORKDIR and USER"), quoted);
        return NULL;
    }
    for (; arguments[count] != NULL; count++) {
        if (!check_length(arguments[count], error))
            return NULL;
    }
    step->user = g_strdup("root");
    step->files = types[kind].read == read_copy ? g_strdup(files) : NULL;
    step->sets_defaults = types[kind].sets_defaults;
    g_strv_builder_add(call, types[kind].verb);
    if (!types[kind].read(step, arguments, count, call, error))
        return NULL;
    step->call = g_strv_builder_end(call);
    step->text = describe(types[kind].verb, arguments, count);
    return g_steal_pointer(&step);
}

GPtrArray *croft_steps_parse(GVariant *given, GError **error)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func((GDestroyNotify)croft_step_free);

    if (g_variant_n_children(given) > CROFT_STEPS_MAX ||
        g_variant_get_size(given) > CROFT_STEPS_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_TOO_LARGE,
                   _("A template may have %d steps, of %s together: move some into a script"),
                   (int)CROFT_STEPS_MAX, CROFT_STEPS_BYTES_MAX_TEXT);
        return NULL;
    }
    for (guint i = 0; i < g_variant_n_children(given); i++) {
        g_autoptr(GVariant) each = g_variant_get_child_value(given, i);
        CroftStep *step = parse_step(each, error);

        if (step == NULL) {
            g_prefix_error(error, _("Step %u: "), i + 1);
            return NULL;
        }
        g_ptr_array_add(steps, step);
    }
    return g_steal_pointer(&steps);
}

static CroftStep *new_own(const char *text, const char *const *call)
{
    CroftStep step = {g_strdup(text), g_strdupv((char **)call), g_strdup("root")};

    return g_memdup2(&step, sizeof step);
}

CroftStep *croft_step_new_begin(gboolean from_template)
{
    CroftStep *step =
        new_own(_("Preparing the image"),
                (const char *[]){"begin", from_template ? "template" : "image", NULL});

    step->sets_defaults = TRUE;
    return step;
}

CroftStep *croft_step_new_finish(const char *start, const char *ready, GError **error)
{
    const char *call[] = {"finish", start != NULL ? start : "", ready != NULL ? ready : "", NULL};

    return check_length(call[1], error) && check_length(call[2], error)
               ? new_own(_("Finishing the image"), call)
               : NULL;
}

char *croft_step_key(const CroftStep *step, const char *before)
{
    g_autoptr(GVariant) all = g_variant_ref_sink(
        g_variant_new("(ss^asmsms)", CACHE_VERSION, before, step->call, step->user, step->files));

    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, g_variant_get_data(all),
                                       g_variant_get_size(all));
}
