/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/usage-sums.h"

#include <glib/gi18n.h>

#include "machine/records/instance.h"

/* A year of a busy host takes a while. The wait for one that is down ends with its lease. */
#define TIMEOUT (2 * G_TIME_SPAN_MINUTE)

static GVariant *pack_query(const CroftUsageQuery *query, const char *owner, const char *after,
                            const CroftUsageCopy *copy)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "owner", owner);
    croft_vardict_add_text(&fields, "sees", query->owner != NULL ? query->owner->sandbox : "");
    croft_vardict_add_number(&fields, "from", query->from);
    croft_vardict_add_number(&fields, "to", query->to);
    croft_vardict_add_text(&fields, "by", query->by);
    croft_vardict_add_text(&fields, "label", query->label);
    croft_vardict_add_text(&fields, "sandbox", query->sandbox);
    croft_vardict_add_text(&fields, "after", after);
    croft_vardict_add_number(&fields, "limit", query->limit);
    if (query->labels != NULL)
        g_variant_builder_add(&fields, "{sv}", "labels", query->labels);
    if (copy != NULL) {
        croft_vardict_add_text(&fields, "origin", copy->origin);
        croft_vardict_add_number(&fields, "asOf", copy->as_of);
    }
    return g_variant_builder_end(&fields);
}

static GPtrArray *sum_here(CroftHost *host, GVariant *fields, GError **error)
{
    const char *name = croft_vardict_text(fields, "owner");
    const char *after = croft_vardict_text(fields, "after");
    g_autoptr(GVariant) labels = g_variant_lookup_value(fields, "labels", NULL);
    /* One that is unknown here gets -1, and so nothing. */
    CroftOwner owner = {name != NULL ? croft_records_find_owner(host, name, TRUE) : 0};
    CroftUsageCopy copy = {croft_vardict_text(fields, "origin"),
                           .as_of = croft_vardict_number(fields, "asOf")};
    CroftUsageQuery query = {
        .owner = &owner,
        .from = croft_vardict_number(fields, "from"),
        .to = croft_vardict_number(fields, "to"),
        .by = croft_vardict_text(fields, "by"),
        .label = croft_vardict_text(fields, "label"),
        .labels = labels,
        .sandbox = croft_vardict_text(fields, "sandbox"),
        .limit = croft_vardict_number(fields, "limit"),
    };

    g_strlcpy(owner.sandbox, croft_vardict_text(fields, "sees"), sizeof owner.sandbox);
    return copy.origin != NULL
               ? croft_records_sum_copied_usage(host, &copy, name, &query, after, error)
               : croft_records_sum_usage(host, &query, after, error);
}

GVariant *croft_cluster_handle_sum_usage(CroftRemoteCall *call, GError **error)
{
    GVariantBuilder packed_sums = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ssdddd)"));
    GVariantBuilder packed_copies = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ssx)"));
    g_autofree CroftInstance *instance = croft_records_get_instance(call->host, error);
    g_autoptr(GPtrArray) copies =
        instance != NULL ? croft_records_list_usage_copies(call->host, error) : NULL;
    g_autoptr(GPtrArray) sums =
        copies != NULL ? sum_here(call->host, call->arguments, error) : NULL;

    if (sums == NULL)
        return NULL;
    for (guint i = 0; i < sums->len; i++) {
        const CroftUsageSum *sum = sums->pdata[i];

        g_variant_builder_add(&packed_sums, "(ssdddd)", i > 0 ? sum->key : "",
                              i > 0 ? sum->name : "", sum->seconds, sum->cpu_seconds,
                              sum->memory_gib_seconds, sum->cost);
    }
    for (guint i = 0; i < copies->len; i++) {
        const CroftUsageCopy *copy = copies->pdata[i];

        if (copy->as_of > 0)
            g_variant_builder_add(&packed_copies, "(ssx)", copy->origin, copy->source, copy->as_of);
    }
    return g_variant_new_parsed("{'origin': <%s>, 'sums': %v, 'copies': %v}", instance->id,
                                g_variant_builder_end(&packed_sums),
                                g_variant_builder_end(&packed_copies));
}

/* One block, with its strings. */
static CroftUsageSum *sum_new(const char *key, const char *name)
{
    CroftUsageSum *sum = g_malloc0(sizeof *sum + strlen(key) + strlen(name) + 2);
    char *room = (char *)(sum + 1);

    sum->key = room;
    sum->name = room = g_stpcpy(room, key) + 1;
    g_stpcpy(room, name);
    return sum;
}

/* The first of @sums is the total, and @by_key has the others. */
static void add_sums(GPtrArray *sums, GHashTable *by_key, GVariant *answer)
{
    g_autoptr(GVariant) packed = g_variant_lookup_value(answer, "sums", NULL);

    for (gsize i = 0; i < g_variant_n_children(packed); i++) {
        CroftUsageSum part;

        g_variant_get_child(packed, i, "(&s&sdddd)", &part.key, &part.name, &part.seconds,
                            &part.cpu_seconds, &part.memory_gib_seconds, &part.cost);

        CroftUsageSum *sum = i == 0 ? sums->pdata[0] : g_hash_table_lookup(by_key, part.key);
        if (sum == NULL) {
            sum = sum_new(part.key, part.name);
            g_ptr_array_add(sums, sum);
            g_hash_table_insert(by_key, (char *)sum->key, sum);
        }
        sum->seconds += part.seconds;
        sum->cpu_seconds += part.cpu_seconds;
        sum->memory_gib_seconds += part.memory_gib_seconds;
        sum->cost += part.cost;
    }
}

/*
 * By origin, the newest copy of each that did not answer, with its holder as its source. @sources
 * gets the hosts from which any copy is taken. All strings are those of @answers.
 */
static GHashTable *choose_copies(GPtrArray *answers, GHashTable *sources)
{
    GHashTable *chosen = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result == NULL)
            continue;
        /* Flattened, so that its members' strings last as long as it does. */
        g_variant_get_data(answer->result);

        g_autoptr(GVariant) copies = g_variant_lookup_value(answer->result, "copies", NULL);
        for (gsize j = 0; j < g_variant_n_children(copies); j++) {
            CroftUsageCopy copy = {.source = answer->host};
            const char *source;

            g_variant_get_child(copies, j, "(&s&sx)", &copy.origin, &source, &copy.as_of);
            g_hash_table_add(sources, (char *)source);

            const CroftUsageCopy *other = g_hash_table_lookup(chosen, copy.origin);
            if (other == NULL || other->as_of < copy.as_of)
                g_hash_table_insert(chosen, (char *)copy.origin, g_memdup2(&copy, sizeof copy));
        }
    }
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result != NULL)
            g_hash_table_remove(chosen, croft_vardict_text(answer->result, "origin"));
    }
    return chosen;
}

static int compare_keys(gconstpointer a, gconstpointer b)
{
    return g_strcmp0((*(CroftUsageSum *const *)a)->key, (*(CroftUsageSum *const *)b)->key);
}

GPtrArray *croft_cluster_sum_usage(CroftHost *host, const CroftUsageQuery *query, const char *after,
                                   GPtrArray *unreachable, GError **error)
{
    g_autofree CroftOwnerRecord *record = NULL;

    if (query->owner != NULL &&
        (record = croft_records_get_owner(host, query->owner->id, error)) == NULL)
        return NULL;

    const char *owner = record != NULL ? record->name : NULL;
    CroftRemoteRequest request = {CROFT_SUM_USAGE, pack_query(query, owner, after, NULL), TIMEOUT};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) copies = choose_copies(answers, sources);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) sums = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(sums, g_new0(CroftUsageSum, 1));
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result != NULL) {
            add_sums(sums, by_key, answer->result);
        } else if (g_hash_table_contains(sources, answer->host)) {
            g_ptr_array_add(unreachable, g_strdup(answer->host));
        } else {
            croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                       _("The usage of the host %s is unknown, and no copy of it is in reach: %s"),
                       answer->host, answer->error->message);
            return NULL;
        }
    }

    GHashTableIter iter;
    CroftUsageCopy *copy;
    for (g_hash_table_iter_init(&iter, copies);
         g_hash_table_iter_next(&iter, NULL, (gpointer *)&copy);) {
        request.arguments = pack_query(query, owner, after, copy);

        g_autoptr(GVariant) answer = croft_remote_call(host, copy->source, &request, error);
        if (answer == NULL)
            return NULL;
        add_sums(sums, by_key, answer);
    }
    /* Each host gave its first keys, so the sums of the first of all are whole. */
    g_ptr_array_sort(sums, compare_keys);
    return g_steal_pointer(&sums);
}
