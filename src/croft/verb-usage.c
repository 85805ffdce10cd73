/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* usage, limits and metrics. */
#include "client/csv.h"
#include "common/quantity.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define SECONDS_IN_HOUR 3600.0

static char *from, *to, *by, **labels;
static gboolean csv;

static const GOptionEntry flags[] = {
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from,
     N_("A date, a time, or how long ago; this month's start unless given"), "WHEN"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to, N_("The same for the end; now unless given"), "WHEN"},
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, N_("sandbox, the default, owner or label=KEY"),
     "GROUP"},
    {"label", 'l', 0, G_OPTION_ARG_FILENAME_ARRAY, &labels, N_("Only sandboxes with this label"),
     "K=V"},
    {"csv", 0, 0, G_OPTION_ARG_NONE, &csv, N_("Print CSV, for a spreadsheet")},
    {NULL},
};

static const char *const figures[] = {"seconds", "cpuSeconds", "memoryGibSeconds", "cost"};

static double number_of(GVariant *object, const char *field)
{
    double fraction = 0;
    gint64 whole;

    if (g_variant_lookup(object, field, "x", &whole))
        return (double)whole;
    g_variant_lookup(object, field, "d", &fraction);
    return fraction;
}

/* A bare number is no duration here: it may be meant as a year. */
static void add_time(GString *query, const char *name, const char *text)
{
    g_autofree char *stamp = NULL;
    GTimeSpan ago;

    if (text != NULL && text[strspn(text, G_CSET_DIGITS)] != '\0' &&
        croft_duration_parse(text, &ago, NULL))
        stamp = croft_time_format(MAX(g_get_real_time() - ago, 0));
    croft_query_add(query, name, stamp != NULL ? stamp : text);
}

static void print_csv_row(GVariant *answer, GVariant *row)
{
    g_autoptr(GString) line = g_string_new(NULL);

    croft_csv_append_text(line, croft_output_text(row, "key"));
    croft_csv_append_text(g_string_append_c(line, ','), croft_output_text(row, "name"));
    for (gsize i = 0; i < G_N_ELEMENTS(figures); i++) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];

        g_string_append_printf(
            line, ",%s",
            g_ascii_formatd(number, sizeof number, "%.15g", number_of(row, figures[i])));
    }
    croft_csv_append_text(g_string_append_c(line, ','), croft_output_text(answer, "currency"));
    printf("%s\r\n", line->str);
}

static void add_table_row(GVariantBuilder *table, GVariant *row, const char *name, const char *key)
{
    g_auto(GVariantDict) cells = G_VARIANT_DICT_INIT(NULL);

    g_variant_dict_insert(&cells, "name", "s", *name != '\0' ? name : _("(none)"));
    g_variant_dict_insert(&cells, "key", "s", g_str_equal(key, name) ? "" : key);
    for (gsize i = 0; i < G_N_ELEMENTS(figures); i++) {
        double divisor = g_str_equal(figures[i], "cost") ? 1 : SECONDS_IN_HOUR;

        g_variant_dict_insert_value(
            &cells, figures[i], g_variant_new_printf("%.3f", number_of(row, figures[i]) / divisor));
    }
    g_variant_builder_add(table, "v", g_variant_dict_end(&cells));
}

static void print_table(const CroftCli *cli, GVariantBuilder *rows, const CroftColumn *columns)
{
    g_autoptr(GVariant) list =
        g_variant_ref_sink(g_variant_new_parsed("{'rows': %v}", g_variant_builder_end(rows)));

    croft_output_list(cli, "rows", list, columns);
}

static void print_usage(const CroftCli *cli, GVariant *answer)
{
    static const CroftColumn columns[] = {
        {N_("NAME"), "name"},
        {N_("HOURS"), "seconds"},
        {N_("CPU HOURS"), "cpuSeconds"},
        {N_("GIB HOURS"), "memoryGibSeconds"},
        {N_("COST"), "cost"},
        {N_("ID"), "key"},
        {NULL},
    };
    g_auto(GVariantBuilder) table = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));
    g_autoptr(GPtrArray) rows = croft_output_rows(answer, "usage");
    g_autoptr(GVariant) total = g_variant_lookup_value(answer, "total", G_VARIANT_TYPE_VARDICT);

    if (csv)
        printf("key,name,seconds,cpuSeconds,memoryGibSeconds,cost,currency\r\n");
    for (guint i = 0; i < rows->len; i++) {
        GVariant *row = rows->pdata[i];

        if (csv)
            print_csv_row(answer, row);
        else
            add_table_row(&table, row, croft_output_text(row, "name"),
                          croft_output_text(row, "key"));
    }
    if (csv)
        return;
    if (total != NULL)
        add_table_row(&table, total, _("(total)"), "");
    print_table(cli, &table, columns);
    croft_output_line(_("From %s to %s; costs in %s."), croft_output_text(answer, "from"),
                      croft_output_text(answer, "to"), croft_output_text(answer, "currency"));
}

gboolean croft_verb_usage(CroftCli *cli, GError **error)
{
    g_autoptr(GString) query = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 0, 0, error) ||
        (query = croft_flags_labels_query(labels, error)) == NULL)
        return FALSE;
    if (g_strcmp0(by, "label") == 0)
        return croft_cli_fail_usage(cli, error, _("Say which label: --by label=KEY"));

    gboolean is_by_label =
        by != NULL && (g_str_has_prefix(by, "label=") || g_str_has_prefix(by, "label:"));
    croft_query_add(query, "by", is_by_label ? "label" : by);
    croft_query_add(query, "label", is_by_label ? by + strlen("label=") : NULL);
    add_time(query, "from", from);
    add_time(query, "to", to);

    g_autoptr(GVariant) answer =
        croft_http_list(&(CroftTarget){"GET", "usage", .query = query}, "usage", error);
    if (answer == NULL)
        return FALSE;
    if (cli->json && !csv)
        croft_output_json("usage", answer);
    else
        print_usage(cli, answer);

    g_autofree char *unreachable = croft_output_field(answer, "unreachableHosts");
    if (*unreachable != '\0' && (csv || !cli->json))
        fprintf(stderr,
                _("croft: These hosts do not answer, and count only until they last did: %s\n"),
                unreachable);
    return TRUE;
}

static char *format_amount(const char *name, GVariant *limit, const char *field)
{
    double amount = number_of(limit, field);

    if (!g_variant_lookup(limit, field, "*", NULL))
        return g_strdup("-");
    if (g_str_equal(name, "memory") || g_str_equal(name, "storage"))
        return croft_bytes_format((gint64)amount);
    if (g_str_equal(name, "budget"))
        return g_strdup_printf("%.2f %s", amount, croft_output_text(limit, "currency"));
    return g_strdup_printf("%.0f", amount);
}

gboolean croft_verb_limits(CroftCli *cli, GError **error)
{
    static const CroftColumn columns[] = {
        {N_("NAME"), "name"}, {N_("USED"), "used"},       {N_("LIMIT"), "limit"},
        {N_("FREE"), "free"}, {N_("RESETS"), "resetsAt"}, {NULL},
    };
    g_auto(GVariantBuilder) table = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));
    g_autoptr(GVariant) answer = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) ||
        (answer = croft_http_call(&(CroftTarget){"GET", "limits"}, NULL, error)) == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("limits", answer);
        return TRUE;
    }
    for (gsize i = 0; i < g_variant_n_children(answer); i++) {
        g_autoptr(GVariant) limit = NULL;
        const char *name;

        g_variant_get_child(answer, i, "{&sv}", &name, &limit);
        if (!g_variant_is_of_type(limit, G_VARIANT_TYPE_VARDICT))
            continue;

        g_autofree char *used = format_amount(name, limit, "used");
        g_autofree char *most = format_amount(name, limit, "limit");
        g_autofree char *left = format_amount(name, limit, "free");
        g_variant_builder_add_parsed(
            &table, "<{'name': <%s>, 'used': <%s>, 'limit': <%s>, 'free': <%s>, 'resetsAt': <%s>}>",
            name, used, most, left, croft_output_text(limit, "resetsAt"));
    }
    print_table(cli, &table, columns);
    return TRUE;
}

gboolean croft_verb_metrics(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    CroftTarget target = {"GET", "sandboxes", croft_cli_operand(cli, 0), "metrics"};
    g_autoptr(GVariant) metrics = croft_http_call(&target, NULL, error);
    if (metrics != NULL)
        croft_output_object(cli, "metrics", metrics);
    return metrics != NULL;
}
