/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croftctl/output.h"

#include <glib/gi18n.h>
#include <libsmartcols.h>
#include <stdio.h>
#include <unistd.h>

#include "common/json.h"
#include "common/quantity.h"

gboolean croftctl_json_wanted;

gboolean croftctl_prints_json(void)
{
    return croftctl_json_wanted || !isatty(STDOUT_FILENO);
}

/* Not g_print(), which would turn JSON into the locale's encoding. */
static void print_json(FILE *stream, const char *type, GVariant *object)
{
    g_autofree char *json =
        croft_json_format(croft_json_object_prepend(object, "type", g_variant_new_string(type)));

    fprintf(stream, "%s\n", json);
}

void croftctl_print_object(const char *type, GVariant *object)
{
    print_json(stdout, type, object);
}

void croftctl_print_list(const char *type, GVariant *list)
{
    g_autoptr(GVariant) object = g_variant_ref_sink(croft_json_object_prepend(NULL, type, list));

    print_json(stdout, type, object);
}

char *croftctl_format_field(GVariant *object, const char *field, CroftctlCell cell)
{
    const char *text = "";
    gboolean flag;
    gint64 number;

    if (cell == CROFTCTL_FLAG && g_variant_lookup(object, field, "b", &flag))
        return g_strdup(flag ? _("yes") : _("no"));
    if (cell == CROFTCTL_TEXT || !g_variant_lookup(object, field, "x", &number)) {
        g_variant_lookup(object, field, "&s", &text);
        return g_strdup(text);
    }
    return cell == CROFTCTL_BYTES ? croft_bytes_format(number)
                                  : g_strdup_printf("%" G_GINT64_FORMAT, number);
}

void croftctl_print_table(const CroftctlColumn *columns, GVariant *rows)
{
    struct libscols_table *table = scols_new_table();

    for (const CroftctlColumn *column = columns; column->title != NULL; column++)
        scols_table_new_column(table, _(column->title), 0,
                               column->cell == CROFTCTL_TEXT ? 0 : SCOLS_FL_RIGHT);
    for (gsize i = 0; i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        struct libscols_line *line = scols_table_new_line(table, NULL);

        for (gsize j = 0; columns[j].title != NULL; j++) {
            g_autofree char *text = croftctl_format_field(row, columns[j].field, columns[j].cell);
            scols_line_set_data(line, j, text);
        }
    }
    scols_print_table(table);
    scols_unref_table(table);
}

void croftctl_print_progress(const char *text)
{
    if (!croftctl_json_wanted && isatty(STDERR_FILENO))
        g_printerr("%s\n", text);
}

void croftctl_print_error(const GError *error)
{
    const CroftErrorInfo *info = croft_error_info(error);

    /* croft-gc.service runs us, also while the services are kept down for a backup. */
    if (!croftctl_prints_json() || g_log_writer_is_journald(fileno(stderr))) {
        croft_print_cause(info == croft_error_lookup(CROFT_ERROR_UNAVAILABLE) ? LOG_NOTICE
                                                                              : LOG_ERR,
                          "croftctl: %s", error->message);
        return;
    }

    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    g_autoptr(GVariant) object = g_variant_ref_sink(
        g_variant_new_parsed("{'code': <%s>, 'message': <%s>, 'retryable': <%b>}", info->code,
                             message, info->retryable));
    print_json(stderr, "error", object);
}
