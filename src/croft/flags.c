/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"

#include "client/env-file.h"
#include "common/quantity.h"

#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY

static struct {
    char *size, *cpus, *memory, *disk;
    char **variables, **env_files;
    char *image, *snapshot, **snapshot_labels, **labels, *idle, *ttl, *delete_after, *host;
    char **networks, *egress, **allowed, *access, **secrets, **volumes;
    gboolean isolated, no_env, no_auto_stop, entrypoint;
} given;

const GOptionEntry croft_flags_size[] = {
    {"size", 0, 0, TEXT, &given.size, N_("tiny, small, default, large or xlarge"), "SIZE"},
    {"type", 0, G_OPTION_FLAG_HIDDEN, TEXT, &given.size},
    {"cpus", 0, 0, TEXT, &given.cpus, N_("Virtual processors"), "N"},
    {"memory", 0, 0, TEXT, &given.memory, N_("Memory, such as 2G"), "BYTES"},
    {"disk", 0, 0, TEXT, &given.disk, N_("Disk, such as 20G"), "BYTES"},
    {NULL},
};

const GOptionEntry croft_flags_env[] = {
    {"env", 'e', 0, TEXTS, &given.variables, N_("Set a variable, or pass on yours"), "K[=V]"},
    {"env-file", 0, 0, TEXTS, &given.env_files, N_("Set the variables of a file"), "FILE"},
    {NULL},
};

const GOptionEntry croft_flags_create[] = {
    {"image", 0, 0, TEXT, &given.image, N_("Start from this image, or pull one like python:3.12"),
     "IMAGE"},
    {"entrypoint", 0, 0, G_OPTION_ARG_NONE, &given.entrypoint,
     N_("Start the image's ENTRYPOINT and CMD too")},
    {"from", 0, 0, TEXT, &given.snapshot, N_("Start from this snapshot"), "SNAPSHOT"},
    {"from-labels", 0, 0, TEXTS, &given.snapshot_labels,
     N_("Start from the newest snapshot with this label"), "K=V"},
    {"host", 0, 0, TEXT, &given.host, N_("Make it on this host of the cluster"), "HOST"},
    {"isolated", 0, 0, G_OPTION_ARG_NONE, &given.isolated,
     N_("Keep it, and its copies, off your default network")},
    {"network", 0, 0, TEXTS, &given.networks, N_("Join this network too"), "NETWORK"},
    {"egress", 0, 0, TEXT, &given.egress, N_("Whether it reaches the internet"), "open|none"},
    {"allow", 0, 0, TEXTS, &given.allowed, N_("Let it reach only this; may be repeated"),
     "DOMAIN|CIDR"},
    {"no-env", 0, 0, G_OPTION_ARG_NONE, &given.no_env, N_("Let it inherit no variables")},
    {"secret", 0, 0, TEXTS, &given.secrets, N_("Let it use this secret"), "NAME"},
    {"volume", 0, 0, TEXTS, &given.volumes, N_("Attach this volume; with :ro it may only read"),
     "NAME:/PATH[:ro]"},
    {"access", 0, 0, TEXT, &given.access, N_("Whose rights croft has inside it"), "self|owner"},
    {"label", 'l', 0, TEXTS, &given.labels, N_("Add a label"), "K=V"},
    {"idle", 0, 0, TEXT, &given.idle, N_("Stop it when idle for this long, or off"), "TIME"},
    {"ttl", 0, 0, TEXT, &given.ttl, N_("Stop it after this long, such as 90s, 1h or 2d"), "TIME"},
    {"no-auto-stop", 0, 0, G_OPTION_ARG_NONE, &given.no_auto_stop,
     N_("No deadline and, without --idle, no idle stop")},
    {"delete-after", 0, 0, TEXT, &given.delete_after, N_("Delete it after this long"), "TIME"},
    {NULL},
};

static gboolean check_text(const char *text, GError **error)
{
    if (g_utf8_validate(text, -1, NULL))
        return TRUE;

    g_autofree char *quoted = croft_quote(text);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not UTF-8 text"), quoted);
}

gboolean croft_flags_add_text(GVariantDict *body, const char *field, const char *text,
                              GError **error)
{
    if (text == NULL)
        return TRUE;
    if (!check_text(text, error))
        return FALSE;
    g_variant_dict_insert(body, field, "s", text);
    return TRUE;
}

void croft_flags_add_switch(GVariantDict *body, const char *field, gboolean is_given)
{
    if (is_given)
        g_variant_dict_insert(body, field, "b", TRUE);
}

gboolean croft_flags_add_count(GVariantDict *body, const char *field, const char *text,
                               GError **error)
{
    gint64 count;

    if (text == NULL)
        return TRUE;
    if (!g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &count, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("--%s must be a whole number"),
                          field);
    g_variant_dict_insert(body, field, "x", count);
    return TRUE;
}

gboolean croft_flags_parse_port(const CroftCli *cli, const char *text, gboolean takes_zero,
                                guint16 *port, GError **error)
{
    g_autofree char *quoted = croft_quote(text);
    guint64 number = 0;
    gboolean is_valid =
        g_ascii_string_to_unsigned(text, 10, !takes_zero, G_MAXUINT16, &number, NULL);

    *port = (guint16)number;
    return is_valid ||
           croft_cli_fail_usage(cli, error, _("%s is not a port from 1 to 65535"), quoted);
}

gboolean croft_flags_add_duration(GVariantDict *body, const char *field, const char *text,
                                  GTimeSpan unit, GError **error)
{
    GTimeSpan span = 0;

    if (text == NULL)
        return TRUE;
    if (g_ascii_strcasecmp(text, "off") != 0 && !croft_duration_parse(text, &span, error))
        return FALSE;

    /* As text unless it is a whole number of units: a fraction would be inexact. */
    if (span % unit == 0)
        g_variant_dict_insert(body, field, "x", span / unit);
    else
        g_variant_dict_insert_value(
            body, field, g_variant_new_printf("%" G_GINT64_FORMAT "ms", (span + 999) / 1000));
    return TRUE;
}

gboolean croft_flags_add_list(GVariantDict *body, const char *field, char **words, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    if (words == NULL)
        return TRUE;
    for (; *words != NULL; words++) {
        if (!check_text(*words, error))
            return FALSE;

        /* An empty word is kept so that the host rejects it: it is likely an unset variable. */
        g_auto(GStrv) items = g_strsplit(*words, ",", -1);
        if (items[0] == NULL)
            g_variant_builder_add(&list, "s", "");
        for (char **item = items; *item != NULL; item++)
            g_variant_builder_add(&list, "s", g_strstrip(*item));
    }
    g_variant_dict_insert_value(body, field, g_variant_builder_end(&list));
    return TRUE;
}

gboolean croft_flags_add_egress(const CroftCli *cli, GVariantDict *body, const char *mode,
                                char **allowed, GError **error)
{
    if (mode != NULL && !g_str_equal(mode, "open") && !g_str_equal(mode, "none")) {
        g_autofree char *quoted = croft_quote(mode);
        return croft_cli_fail_usage(cli, error,
                                    _("%s is not open or none: a host goes after --allow"), quoted);
    }
    if (allowed == NULL)
        return croft_flags_add_text(body, "egress", mode, error);
    if (g_strcmp0(mode, "open") == 0)
        return croft_cli_fail_usage(cli, error, _("Give open egress or --allow, not both"));
    return croft_flags_add_list(body, "egress", allowed, error);
}

GVariant *croft_flags_set_duration(CroftCli *cli, const char *field, GTimeSpan unit, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) ||
        !croft_flags_add_duration(&body, field, croft_cli_operand(cli, 1), unit, error))
        return NULL;
    return croft_http_call(&(CroftTarget){"PATCH", "sandboxes", croft_cli_operand(cli, 0)},
                           g_variant_dict_end(&body), error);
}

/* Returns where the value starts. */
static const char *split_label(const char *pair, GError **error)
{
    const char *equals = strchr(pair, '=');

    if (equals == NULL) {
        g_autofree char *quoted = croft_quote(pair);
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a label: write KEY=VALUE"),
                   quoted);
    }
    return equals != NULL && check_text(pair, error) ? equals + 1 : NULL;
}

static GHashTable *map_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void add_map(GVariantDict *body, const char *field, GHashTable *map)
{
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(map), (GCompareFunc)g_strcmp0);
    GVariantBuilder builder;

    if (keys == NULL)
        return;
    g_variant_builder_init(&builder, G_VARIANT_TYPE("a{ss}"));
    for (GList *key = keys; key != NULL; key = key->next)
        g_variant_builder_add(&builder, "{ss}", key->data, g_hash_table_lookup(map, key->data));
    g_variant_dict_insert_value(body, field, g_variant_builder_end(&builder));
}

gboolean croft_flags_add_labels(GVariantDict *body, const char *field, char **pairs, GError **error)
{
    g_autoptr(GHashTable) labels = map_new();

    for (; pairs != NULL && *pairs != NULL; pairs++) {
        const char *value = split_label(*pairs, error);

        if (value == NULL)
            return FALSE;
        g_hash_table_insert(labels, g_strndup(*pairs, value - 1 - *pairs), g_strdup(value));
    }
    add_map(body, field, labels);
    return TRUE;
}

void croft_flags_append_pair(GString *pairs, const char *pair)
{
    if (pairs->len > 0)
        g_string_append_c(pairs, ',');
    for (; *pair != '\0'; pair++) {
        if (*pair == ',' || *pair == '\\')
            g_string_append_c(pairs, '\\');
        g_string_append_c(pairs, *pair);
    }
}

GString *croft_flags_labels_query(char **pairs, GError **error)
{
    g_autoptr(GString) labels = g_string_new(NULL);

    for (; pairs != NULL && *pairs != NULL; pairs++) {
        if (split_label(*pairs, error) == NULL)
            return NULL;
        croft_flags_append_pair(labels, *pairs);
    }

    GString *query = g_string_new(NULL);
    croft_query_add(query, "labels", labels->len > 0 ? labels->str : NULL);
    return query;
}

gboolean croft_flags_add_size(GVariantDict *body, GError **error)
{
    return croft_flags_add_text(body, "size", given.size, error) &&
           croft_flags_add_count(body, "cpus", given.cpus, error) &&
           croft_flags_add_text(body, "memory", given.memory, error) &&
           croft_flags_add_text(body, "disk", given.disk, error);
}

static gboolean add_variable(GHashTable *variables, const char *assignment, GError **error)
{
    const char *equals = strchrnul(assignment, '=');
    g_autofree char *name = g_strndup(assignment, equals - assignment);
    g_autofree char *quoted = croft_quote(name);
    const char *value = *equals == '=' ? equals + 1 : g_getenv(name);

    if (value == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The variable %s is not set: export it, or write NAME=value"), quoted);
    if (!g_utf8_validate(name, -1, NULL) || !g_utf8_validate(value, -1, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The variable %s is not UTF-8 text"), quoted);
    g_hash_table_insert(variables, g_steal_pointer(&name), g_strdup(value));
    return TRUE;
}

gboolean croft_flags_add_env(GVariantDict *body, GError **error)
{
    return croft_flags_add_env_with(body, NULL, error);
}

gboolean croft_flags_add_env_with(GVariantDict *body, char **assignments, GError **error)
{
    g_autoptr(GHashTable) variables = map_new();

    for (char **path = given.env_files; path != NULL && *path != NULL; path++) {
        if (!croft_env_file_read(*path, variables, error))
            return FALSE;
    }
    for (char **one = given.variables; one != NULL && *one != NULL; one++) {
        if (!add_variable(variables, *one, error))
            return FALSE;
    }
    for (char **one = assignments; one != NULL && *one != NULL; one++) {
        if (!add_variable(variables, *one, error))
            return FALSE;
    }
    add_map(body, "env", variables);
    return TRUE;
}

/* Not split at commas, which a path may have. */
static gboolean add_volumes(GVariantDict *body, GError **error)
{
    for (char **volume = given.volumes; volume != NULL && *volume != NULL; volume++) {
        if (!check_text(*volume, error))
            return FALSE;
    }
    if (given.volumes != NULL)
        g_variant_dict_insert(body, "volumes", "^as", given.volumes);
    return TRUE;
}

gboolean croft_flags_add_create(const CroftCli *cli, GVariantDict *body, GError **error)
{
    const char *fallback = given.no_auto_stop ? "off" : NULL;

    if (given.no_auto_stop && given.ttl != NULL)
        return croft_cli_fail_usage(cli, error, _("Give --ttl or --no-auto-stop, not both"));
    croft_flags_add_switch(body, "isolated", given.isolated);
    croft_flags_add_switch(body, "noEnv", given.no_env);
    croft_flags_add_switch(body, "entrypoint", given.entrypoint);
    return croft_flags_add_size(body, error) && croft_flags_add_env(body, error) &&
           croft_flags_add_text(body, "host", given.host, error) &&
           croft_flags_add_text(body, "image", given.image, error) &&
           croft_flags_add_text(body, "fromSnapshot", given.snapshot, error) &&
           croft_flags_add_labels(body, "fromLabels", given.snapshot_labels, error) &&
           croft_flags_add_labels(body, "labels", given.labels, error) &&
           croft_flags_add_list(body, "networks", given.networks, error) &&
           croft_flags_add_list(body, "secrets", given.secrets, error) &&
           add_volumes(body, error) && croft_flags_add_text(body, "access", given.access, error) &&
           croft_flags_add_egress(cli, body, given.egress, given.allowed, error) &&
           croft_flags_add_duration(body, "idleStopMinutes",
                                    given.idle != NULL ? given.idle : fallback, G_TIME_SPAN_MINUTE,
                                    error) &&
           croft_flags_add_duration(body, "ttlSeconds", given.ttl != NULL ? given.ttl : fallback,
                                    G_TIME_SPAN_SECOND, error) &&
           croft_flags_add_duration(body, "deleteAfterSeconds", given.delete_after,
                                    G_TIME_SPAN_SECOND, error);
}
