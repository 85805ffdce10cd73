/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/egress.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "common/network.h"

#define ALLOW "allow"

static int compare(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Each word once, after @first. */
static char *join(const char *first, GPtrArray *words)
{
    GString *text = g_string_new(first);

    g_ptr_array_sort(words, compare);
    for (guint i = 0; i < words->len; i++) {
        if (i == 0 || !g_str_equal(words->pdata[i], words->pdata[i - 1]))
            g_string_append_printf(text, "%s%s", text->len > 0 ? " " : "", (char *)words->pdata[i]);
    }
    return g_string_free(text, FALSE);
}

static char *allow(GPtrArray *entries)
{
    return entries->len > 0 ? join(ALLOW, entries) : g_strdup(CROFT_EGRESS_NONE);
}

static gboolean is_exception(const char *entry)
{
    return entry[0] == CROFT_EGRESS_EXCEPT;
}

static gboolean check_exceptions(GPtrArray *entries, GError **error)
{
    gboolean has_exception = FALSE;

    for (guint i = 0; i < entries->len; i++)
        has_exception |= is_exception(entries->pdata[i]);
    return !has_exception ||
           g_ptr_array_find_with_equal_func(entries, CROFT_EGRESS_ALL, g_str_equal, NULL) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A range with \"!\" is an exception to the entry \"*\" alone: add that, or "
                        "list only what may be reached"));
}

static char *from_entries(const char *const *given, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);

    if (g_strv_length((char **)given) > CROFT_EGRESS_ENTRIES_MAX) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("An allowlist may have at most %d entries"), CROFT_EGRESS_ENTRIES_MAX);
        return NULL;
    }
    for (; *given != NULL; given++) {
        char *entry = croft_egress_entry_normalize(*given, error);

        if (entry == NULL)
            return NULL;
        g_ptr_array_add(entries, entry);
    }
    return check_exceptions(entries, error) ? allow(entries) : NULL;
}

static char *from_word(const char *word, GError **error)
{
    if (g_str_equal(word, CROFT_EGRESS_OPEN) || g_str_equal(word, CROFT_EGRESS_NONE))
        return g_strdup(word);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("\"egress\" must be \"open\", \"none\" or a list of domains and CIDRs"));
    return NULL;
}

char *croft_egress_from_option(GVariant *value, GError **error)
{
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_STRING))
        return from_word(g_variant_get_string(value, NULL), error);

    g_autofree const char **entries = g_variant_get_strv(value, NULL);
    return from_entries(entries, error);
}

char *croft_egress_from_commas(const char *text, GError **error)
{
    g_auto(GStrv) entries = g_strsplit(text, ",", CROFT_EGRESS_ENTRIES_MAX + 1);

    if (g_str_equal(text, CROFT_EGRESS_OPEN) || g_str_equal(text, CROFT_EGRESS_NONE))
        return g_strdup(text);
    return from_entries((const char *const *)entries, error);
}

static GStrv split_entries(const char *egress)
{
    return g_strsplit(g_str_has_prefix(egress, ALLOW " ") ? egress + strlen(ALLOW " ") : "", " ",
                      CROFT_EGRESS_ENTRIES_MAX + 1);
}

char *croft_egress_parse(const char *text, GError **error)
{
    g_auto(GStrv) entries = split_entries(text);

    return entries[0] != NULL ? from_entries((const char *const *)entries, error)
                              : from_word(text, error);
}

char *croft_egress_intersect(const char *a, const char *b)
{
    if (g_str_equal(a, CROFT_EGRESS_OPEN) || g_str_equal(b, CROFT_EGRESS_OPEN))
        return g_strdup(g_str_equal(a, CROFT_EGRESS_OPEN) ? b : a);

    g_auto(GStrv) of_a = split_entries(a), of_b = split_entries(b);
    g_autoptr(GPtrArray) common = g_ptr_array_new();
    gboolean both_allow_all = g_strv_contains((const char *const *)of_a, CROFT_EGRESS_ALL) &&
                              g_strv_contains((const char *const *)of_b, CROFT_EGRESS_ALL);

    for (char **entry = of_a; *entry != NULL; entry++) {
        if (is_exception(*entry) ? both_allow_all
                                 : g_strv_contains((const char *const *)of_b, *entry))
            g_ptr_array_add(common, *entry);
    }
    for (char **entry = of_b; both_allow_all && *entry != NULL; entry++) {
        if (is_exception(*entry) && !g_strv_contains((const char *const *)of_a, *entry))
            g_ptr_array_add(common, *entry);
    }
    /* No exception may be left out. */
    return common->len <= CROFT_EGRESS_ENTRIES_MAX ? allow(common) : g_strdup(CROFT_EGRESS_NONE);
}

const char *croft_egress_kind(const char *egress)
{
    return g_str_has_prefix(egress, ALLOW " ") ? ALLOW : egress;
}

GVariant *croft_egress_entries(const char *egress)
{
    g_auto(GStrv) entries = split_entries(egress);

    return g_variant_new_strv((const char *const *)entries, -1);
}

char *croft_networks_from_option(GVariant *names, gboolean in_default, GError **error)
{
    g_autofree const char **given =
        names != NULL ? g_variant_get_strv(names, NULL) : g_new0(const char *, 1);
    g_autoptr(GPtrArray) named = g_ptr_array_new();

    for (const char **name = given; *name != NULL; name++) {
        gboolean is_default = g_str_equal(*name, CROFT_NETWORK_DEFAULT);

        if (is_default && !in_default) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("The network \"default\" is closed to this sandbox, because it is "
                         "isolated or the host has DefaultNetwork=no: use another name"));
            return NULL;
        }
        if (!croft_name_check("network", *name, error))
            return NULL;
        if (!is_default && !g_ptr_array_find_with_equal_func(named, *name, g_str_equal, NULL))
            g_ptr_array_add(named, (gpointer)*name);
        if (named->len > CROFT_NETWORKS_MAX) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("A sandbox may be in at most %d named networks"), CROFT_NETWORKS_MAX);
            return NULL;
        }
    }
    return join("", named);
}

GVariant *croft_networks_list(const char *networks, gboolean with_default)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    g_auto(GStrv) names = g_strsplit(networks, " ", -1);

    if (with_default)
        g_variant_builder_add(&list, "s", CROFT_NETWORK_DEFAULT);
    for (char **name = names; *name != NULL; name++)
        g_variant_builder_add(&list, "s", *name);
    return g_variant_builder_end(&list);
}
