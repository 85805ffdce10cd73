/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/output.h"

#include <libsmartcols.h>
#include <unistd.h>

#include "common/confirm.h"
#include "common/json.h"
#include "common/quantity.h"

#define STATUS_CROFT_FAILED 125
#define ESCAPE '\033'
#define ELLIPSIS "…"
#define SHELL_SPECIALS " \t\n\"'`\\$&|;<>()*?[]{}#~!"

static gboolean changes_direction(gunichar c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Appends the character at @p, and returns what follows it. */
static const char *append_safe(GString *safe, const char *p, const char *end)
{
    gunichar c = g_utf8_get_char_validated(p, end - p);

    if (!g_unichar_validate(c) || g_unichar_iscntrl(c) || changes_direction(c)) {
        if (*p == '\n')
            g_string_append(safe, "\\n");
        else
            g_string_append_printf(safe, "\\x%02x", (guchar)*p);
        return p + 1;
    }
    g_string_append_unichar(safe, c);
    return g_utf8_next_char(p);
}

char *croft_output_safe(const char *text)
{
    GString *safe = g_string_new(NULL);

    for (const char *end = text + strlen(text); text < end;)
        text = append_safe(safe, text, end);
    return g_string_free(safe, FALSE);
}

/* Past the sequence ESC [ PARAMETERS LETTER, or @p itself if that is not what it starts. */
static const char *skip_control_sequence(const char *p, const char *end)
{
    const char *last = p + 1;

    if (*p != ESCAPE)
        return p;
    if (last < end && *last == '[') {
        for (last++; last < end && *last >= ' ' && *last < '@';)
            last++;
        if (last < end && *last >= '@' && *last <= '~')
            return last + 1;
    }
    /* systemd shortens a long line of its boot messages even in the middle of a sequence. */
    return memmem(last, MIN(end - last, (gssize)strlen(ELLIPSIS)), ELLIPSIS, strlen(ELLIPSIS)) !=
                   NULL
               ? last
               : p;
}

char *croft_output_safe_console(const char *bytes, gsize length)
{
    GString *safe = g_string_new(NULL);

    for (const char *p = bytes, *end = bytes + length; p < end;) {
        const char *after = skip_control_sequence(p, end);

        if (after != p)
            p = after;
        else if (*p == '\r')
            p++;
        else if (*p == '\n' || *p == '\t')
            g_string_append_c(safe, *p++);
        else
            p = append_safe(safe, p, end);
    }
    return g_string_free(safe, FALSE);
}

void croft_output_json(const char *type, GVariant *object)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(object);
    g_autofree char *json =
        croft_json_format(croft_json_object_prepend(held, "type", g_variant_new_string(type)));

    puts(json);
}

int croft_output_error(const CroftCli *cli, GError *error)
{
    /* Not croft_error_info(), which needs GIO: loading that would double our start-up time. */
    const CroftErrorInfo *info =
        croft_error_lookup(error->domain == CROFT_ERROR ? error->code : CROFT_ERROR_INTERNAL);

    if (cli->json) {
        g_autofree char *message = g_utf8_make_valid(error->message, -1);
        g_autofree char *json = croft_json_format(g_variant_new_parsed(
            "{'type': <'error'>, 'code': <%s>, 'message': <%s>, 'retryable': <%b>}", info->code,
            message, info->retryable));
        fprintf(stderr, "%s\n", json);
    } else {
        g_autofree char *message = croft_output_safe(error->message);
        fprintf(stderr, "croft: %s\n", message);
    }
    return cli->verb != NULL && cli->verb->runs_command ? STATUS_CROFT_FAILED : info->exit_status;
}

void croft_output_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *safe = croft_output_safe(line);
    puts(safe);
}

void croft_output_done(const CroftCli *cli, const char *type, const char *field, const char *name,
                       const char *done)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);

    if (cli->json)
        croft_output_json(type, g_variant_new_parsed("{%s: <%s>}", field, valid));
    else
        croft_output_line("%s %s", done, name);
}

GPtrArray *croft_output_rows(GVariant *answer, const char *field)
{
    g_autoptr(GVariant) list = g_variant_lookup_value(answer, field, G_VARIANT_TYPE("av"));
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);

    for (gsize i = 0; list != NULL && i < g_variant_n_children(list); i++) {
        g_autoptr(GVariant) row = NULL;

        g_variant_get_child(list, i, "v", &row);
        if (g_variant_is_of_type(row, G_VARIANT_TYPE_VARDICT))
            g_ptr_array_add(rows, g_steal_pointer(&row));
    }
    return rows;
}

const char *croft_output_text(GVariant *object, const char *name)
{
    const char *text = "";

    g_variant_lookup(object, name, "&s", &text);
    return text;
}

gboolean croft_output_flag(GVariant *object, const char *name)
{
    gboolean flag = FALSE;

    g_variant_lookup(object, name, "b", &flag);
    return flag;
}

static gboolean counts_bytes(const char *field)
{
    return g_strv_contains((const char *[]){"memory", "memoryUsed", "disk", "diskUsed",
                                            "outputBytes", "size", "used", NULL},
                           field);
}

static void append_time(GString *text, const char *stamp)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(stamp, NULL);
    g_autoptr(GDateTime) local = time != NULL ? g_date_time_to_local(time) : NULL;
    g_autofree char *shown = local != NULL ? g_date_time_format(local, "%F %T") : NULL;

    g_string_append(text, shown != NULL ? shown : stamp);
}

static void append_value(GString *text, const char *field, GVariant *value);

/* As it would be typed after --, where one word alone is a shell command. */
static void append_command(GString *text, GVariant *words)
{
    gsize count = g_variant_n_children(words);

    for (gsize i = 0; i < count; i++) {
        g_autoptr(GVariant) item = NULL;

        g_variant_get_child(words, i, "v", &item);

        const char *word = g_variant_is_of_type(item, G_VARIANT_TYPE_STRING)
                               ? g_variant_get_string(item, NULL)
                               : "";
        gboolean is_plain = count == 1 || (*word != '\0' && strpbrk(word, SHELL_SPECIALS) == NULL);
        g_autofree char *shown = is_plain ? g_strdup(word) : g_shell_quote(word);
        g_string_append_printf(text, "%s%s", i > 0 ? " " : "", shown);
    }
}

/* Labels as K=V, and lineage as "KIND NAME" for each ancestor. */
static void append_items(GString *text, GVariant *items)
{
    gboolean is_map = g_variant_is_of_type(items, G_VARIANT_TYPE_VARDICT);

    for (gsize i = 0; i < g_variant_n_children(items); i++) {
        g_autoptr(GVariant) item = NULL;
        const char *key;

        if (i > 0)
            g_string_append(text, ", ");
        if (is_map) {
            g_variant_get_child(items, i, "{&sv}", &key, &item);
            g_string_append_printf(text, "%s=", key);
        } else {
            g_variant_get_child(items, i, "v", &item);
        }
        if (g_variant_is_of_type(item, G_VARIANT_TYPE_VARDICT))
            g_string_append_printf(text, "%s %s", croft_output_text(item, "kind"),
                                   croft_output_text(item, "name"));
        else
            append_value(text, "", item);
    }
}

static void append_value(GString *text, const char *field, GVariant *value)
{
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)) {
        if (g_str_has_suffix(field, "At") || g_str_equal(field, "time"))
            append_time(text, g_variant_get_string(value, NULL));
        else
            g_string_append(text, g_variant_get_string(value, NULL));
    } else if (g_variant_is_of_type(value, G_VARIANT_TYPE_BOOLEAN)) {
        g_string_append(text, g_variant_get_boolean(value) ? _("yes") : _("no"));
    } else if (g_variant_is_of_type(value, G_VARIANT_TYPE_INT64) && counts_bytes(field)) {
        g_autofree char *bytes = croft_bytes_format(g_variant_get_int64(value));
        g_string_append(text, bytes);
    } else if (g_variant_is_of_type(value, G_VARIANT_TYPE("av")) &&
               (g_str_equal(field, "command") || g_str_equal(field, "entrypoint"))) {
        append_command(text, value);
    } else if (g_variant_is_of_type(value, G_VARIANT_TYPE_VARDICT) ||
               g_variant_is_of_type(value, G_VARIANT_TYPE("av"))) {
        append_items(text, value);
    } else if (!g_variant_is_of_type(value, G_VARIANT_TYPE_MAYBE)) {
        croft_json_append(text, value);
    }
}

char *croft_output_field(GVariant *object, const char *field)
{
    g_autoptr(GVariant) value = g_variant_lookup_value(object, field, NULL);
    g_autoptr(GString) text = g_string_new(NULL);

    if (value != NULL)
        append_value(text, field, value);
    return croft_output_safe(text->str);
}

void croft_output_sandbox(const CroftCli *cli, const char *type, GVariant *sandbox)
{
    if (cli->json)
        croft_output_json(type, sandbox);
    else
        croft_output_line(_("%s (%s) is %s"), croft_output_text(sandbox, "name"),
                          croft_output_text(sandbox, "id"), croft_output_text(sandbox, "state"));
}

void croft_output_image(const CroftCli *cli, GVariant *image)
{
    if (cli->json)
        croft_output_json("image", image);
    else
        croft_output_line(_("The image is ready. Use it with: croft new --image %s"),
                          croft_output_text(image, "name"));
}

static struct libscols_table *table_new(void)
{
    struct libscols_table *table = scols_new_table();
    const char *no_color = g_getenv("NO_COLOR");

    scols_table_enable_colors(table, (no_color == NULL || *no_color == '\0') &&
                                         g_strcmp0(g_getenv("TERM"), "dumb") != 0);
    scols_table_set_column_separator(table, "  ");
    /* Cells come escaped already. */
    scols_table_enable_noencoding(table, TRUE);
    /* A long line wraps; fitting the window would drop whole columns. */
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    return table;
}

static void table_finish(struct libscols_table *table)
{
    scols_print_table(table);
    scols_unref_table(table);
}

static void set_cell(struct libscols_line *line, gsize column, GVariant *object, const char *field)
{
    g_autofree char *text = croft_output_field(object, field);
    gboolean is_good = g_strv_contains((const char *[]){"running", "ready", "up", NULL}, text);
    gboolean is_bad =
        g_strv_contains((const char *[]){"failed", "unreachable", "down", NULL}, text);
    const char *color = is_good ? "green" : is_bad ? "red" : "brown";

    scols_line_set_data(line, column, text);
    if (g_str_equal(field, "state"))
        scols_cell_set_color(scols_line_get_cell(line, column), color);
}

void croft_output_object(const CroftCli *cli, const char *type, GVariant *object)
{
    if (cli->json) {
        croft_output_json(type, object);
        return;
    }

    struct libscols_table *table = table_new();
    scols_table_enable_noheadings(table, TRUE);
    scols_column_set_color(scols_table_new_column(table, "", 0, SCOLS_FL_RIGHT), "bold");
    scols_table_new_column(table, "", 0, 0);
    for (gsize i = 0; i < g_variant_n_children(object); i++) {
        struct libscols_line *line = scols_table_new_line(table, NULL);
        const char *field;

        g_variant_get_child(object, i, "{&sv}", &field, NULL);
        scols_line_set_data(line, 0, field);
        set_cell(line, 1, object, field);
    }
    table_finish(table);
}

static gboolean is_shown(const CroftColumn *column, GPtrArray *rows)
{
    g_autofree char *first = croft_output_field(rows->pdata[0], column->field);

    for (guint i = 1; column->is_optional && i < rows->len; i++) {
        g_autofree char *text = croft_output_field(rows->pdata[i], column->field);

        if (!g_str_equal(text, first))
            return TRUE;
    }
    return !column->is_optional || croft_output_flag(rows->pdata[0], column->field);
}

void croft_output_list(const CroftCli *cli, const char *type, GVariant *answer,
                       const CroftColumn *columns)
{
    if (cli->json) {
        croft_output_json(type, answer);
        return;
    }

    g_autoptr(GPtrArray) rows = croft_output_rows(answer, type);
    if (rows->len == 0) {
        croft_output_line(_("Nothing to list."));
        return;
    }

    struct libscols_table *table = table_new();
    for (const CroftColumn *column = columns; column->field != NULL; column++)
        scols_cell_set_color(
            scols_column_get_header(scols_table_new_column(
                table, _(column->heading), 0, is_shown(column, rows) ? 0 : SCOLS_FL_HIDDEN)),
            "bold");
    for (guint i = 0; i < rows->len; i++) {
        struct libscols_line *line = scols_table_new_line(table, NULL);

        for (gsize column = 0; columns[column].field != NULL; column++)
            set_cell(line, column, rows->pdata[i], columns[column].field);
    }
    table_finish(table);
}

gboolean croft_output_confirm(const CroftCli *cli, const char *question, GError **error)
{
    g_autofree char *safe = croft_output_safe(question);

    return cli->json || croft_confirm(safe, error);
}

gboolean croft_output_confirm_deletion(const CroftCli *cli, const char *what, GError **error)
{
    g_autofree char *question = g_strdup_printf(_("Delete %s for good?"), what);

    return croft_output_confirm(cli, question, error);
}
