/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/usage-copies.h"

#include "machine/cluster/cluster.h"
#include "machine/records/instance.h"
#include "machine/records/usage.h"

static GMutex updating;

/* The host that is @step places from this one, or NULL if there is no other. */
static char *find_neighbour(CroftHost *host, int step)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);

    for (guint i = 0; hosts->len > 1 && i < hosts->len; i++) {
        const CroftClusterHost *member = hosts->pdata[i];
        const CroftClusterHost *neighbour = hosts->pdata[(i + hosts->len + step) % hosts->len];

        if (g_str_equal(member->name, croft_cluster_get_name(host)))
            return g_strdup(neighbour->name);
    }
    return NULL;
}

/* A floating a{sx} of origins and their times: this host's own, then those of hosts now gone. */
static GVariant *make_offer(CroftHost *host, GError **error)
{
    g_autofree CroftInstance *instance = croft_records_get_instance(host, error);
    g_autoptr(GPtrArray) copies =
        instance != NULL ? croft_records_list_usage_copies(host, error) : NULL;
    GVariantBuilder offer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{sx}"));

    if (copies == NULL)
        return NULL;
    g_variant_builder_add(&offer, "{sx}", instance->id, g_get_real_time());
    for (guint i = 0; i < copies->len; i++) {
        const CroftUsageCopy *copy = copies->pdata[i];

        if (copy->source[0] == '\0' && copy->as_of > 0)
            g_variant_builder_add(&offer, "{sx}", copy->origin, copy->as_of);
    }
    return g_variant_builder_end(&offer);
}

GVariant *croft_usage_copies_handle_offer(CroftRemoteCall *call, GError **error)
{
    GVariant *offer = make_offer(call->host, error);

    return offer != NULL ? g_variant_new_parsed("{'origins': %v}", offer) : NULL;
}

/* What this host's copy of @origin lacks, as read_page() takes it. */
static GVariant *describe_need(CroftHost *host, const char *origin, GError **error)
{
    g_autofree CroftSpanPosition *position = croft_records_get_span_position(host, origin, error);

    return position != NULL ? g_variant_new_parsed("{'origin': <%s>, 'after': <%x>, 'open': <%s>}",
                                                   origin, position->after, position->open)
                            : NULL;
}

static GVariant *read_page(CroftHost *host, GVariant *need, GError **error)
{
    const char *origin = croft_vardict_text(need, "origin");
    CroftSpanPosition position = {croft_vardict_number(need, "after"),
                                  croft_vardict_text(need, "open")};
    g_autofree CroftInstance *instance = croft_records_get_instance(host, error);

    if (instance == NULL)
        return NULL;

    g_autofree CroftSpanPage *page = croft_records_pack_spans(
        host, g_strcmp0(origin, instance->id) == 0 ? NULL : origin, &position, error);
    return page != NULL ? g_variant_new_parsed("{'spans': <%s>, 'last': <%x>, 'isLast': <%b>}",
                                               page->spans, page->last, page->is_last)
                        : NULL;
}

static gboolean is_last(GVariant *page)
{
    gboolean flag = FALSE;

    return g_variant_lookup(page, "isLast", "b", &flag) && flag;
}

static gboolean store_page(CroftHost *host, const CroftUsageCopy *copy, GVariant *page,
                           GError **error)
{
    CroftSpanPage spans = {croft_vardict_text(page, "spans"), croft_vardict_number(page, "last"),
                           is_last(page)};

    return croft_records_add_spans(host, copy, &spans, error);
}

static gint64 time_of(GPtrArray *copies, const char *origin)
{
    for (guint i = 0; i < copies->len; i++) {
        const CroftUsageCopy *copy = copies->pdata[i];

        if (g_str_equal(copy->origin, origin))
            return copy->as_of;
    }
    return 0;
}

GVariant *croft_usage_copies_handle_read(CroftRemoteCall *call, GError **error)
{
    return read_page(call->host, call->arguments, error);
}

/* Answers with what it still needs, or with nothing. The first call has no page. */
GVariant *croft_usage_copies_handle_write(CroftRemoteCall *call, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&updating);
    CroftUsageCopy copy = {croft_vardict_text(call->arguments, "origin"), call->origin,
                           croft_vardict_number(call->arguments, "asOf")};
    g_autoptr(GVariant) page = g_variant_lookup_value(call->arguments, "page", NULL);
    g_autoptr(GPtrArray) copies = page == NULL || store_page(call->host, &copy, page, error)
                                      ? croft_records_list_usage_copies(call->host, error)
                                      : NULL;

    if (copies == NULL)
        return NULL;
    return time_of(copies, copy.origin) >= copy.as_of
               ? g_variant_new("a{sv}", NULL)
               : describe_need(call->host, copy.origin, error);
}

static GVariant *ask_for_offer(CroftHost *host, const char *source, GError **error)
{
    g_autoptr(GVariant) answer =
        croft_remote_call(host, source, &(CroftRemoteRequest){CROFT_OFFER_USAGE}, error);

    return answer != NULL ? g_variant_lookup_value(answer, "origins", G_VARIANT_TYPE("a{sx}"))
                          : NULL;
}

static gboolean fetch(CroftHost *host, const CroftUsageCopy *copy, GError **error)
{
    for (;;) {
        CroftRemoteRequest request = {CROFT_READ_SPANS, describe_need(host, copy->origin, error)};
        g_autoptr(GVariant) page = request.arguments != NULL
                                       ? croft_remote_call(host, copy->source, &request, error)
                                       : NULL;

        if (page == NULL || !store_page(host, copy, page, error))
            return FALSE;
        if (is_last(page))
            return TRUE;
        if (g_cancellable_set_error_if_cancelled(host->exiting, error))
            return FALSE;
    }
}

static gboolean fetch_offer(CroftHost *host, const char *source, GVariant *offer, GPtrArray *copies,
                            GError **error)
{
    for (gsize i = 0; i < g_variant_n_children(offer); i++) {
        CroftUsageCopy copy = {.source = source};

        g_variant_get_child(offer, i, "{&sx}", &copy.origin, &copy.as_of);
        /* The source's own is fetched even if its clock went back. */
        if ((i == 0 || copy.as_of > time_of(copies, copy.origin)) && !fetch(host, &copy, error))
            return FALSE;
    }
    return TRUE;
}

/* @offer is that of the host @before, or NULL. A source that does not answer changes nothing. */
static gboolean review(CroftHost *host, const CroftUsageCopy *copy, const char *before,
                       GVariant *offer, GError **error)
{
    g_autoptr(CroftClusterHost) source = croft_cluster_find_host(host, copy->source, NULL);
    gboolean is_before = g_strcmp0(copy->source, before) == 0;
    g_autoptr(GVariant) asked =
        source != NULL && !is_before ? ask_for_offer(host, copy->source, NULL) : NULL;
    GVariant *offered = is_before ? offer : asked;

    if (source != NULL && offered == NULL)
        return TRUE;
    /* It is gone, or a new host has its name. */
    if (source == NULL || !g_variant_lookup(offered, copy->origin, "x", NULL))
        return croft_records_clear_copy_source(host, copy->origin, error);
    return is_before || croft_records_delete_usage_copy(host, copy->origin, error);
}

gboolean croft_usage_copies_update(CroftHost *host, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&updating);
    g_autofree char *before = find_neighbour(host, -1);
    g_autoptr(GPtrArray) copies = croft_records_list_usage_copies(host, error);

    if (copies == NULL)
        return FALSE;

    g_autoptr(GVariant) offer = before != NULL ? ask_for_offer(host, before, NULL) : NULL;
    for (guint i = 0; i < copies->len; i++) {
        const CroftUsageCopy *copy = copies->pdata[i];

        if (copy->source[0] != '\0' && !review(host, copy, before, offer, error))
            return FALSE;
    }
    return (offer == NULL || fetch_offer(host, before, offer, copies, error)) &&
           croft_records_prune_usage_copies(host, g_get_real_time() - CROFT_USAGE_AGE_MAX, error);
}

static gboolean push(CroftHost *host, const char *target, const char *origin, gint64 as_of,
                     GError **error)
{
    for (GVariant *page = NULL;;) {
        g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);

        g_variant_dict_insert(&fields, "origin", "s", origin);
        g_variant_dict_insert(&fields, "asOf", "x", as_of);
        if (page != NULL)
            g_variant_dict_insert_value(&fields, "page", page);

        CroftRemoteRequest request = {CROFT_WRITE_SPANS, g_variant_dict_end(&fields)};
        g_autoptr(GVariant) need = croft_remote_call(host, target, &request, error);
        if (need == NULL || g_variant_n_children(need) == 0)
            return need != NULL;
        if ((page = read_page(host, need, error)) == NULL)
            return FALSE;
    }
}

gboolean croft_usage_copies_hand_over(CroftHost *host, GError **error)
{
    g_autofree char *next = find_neighbour(host, 1);
    GVariant *floating = make_offer(host, error);

    if (floating == NULL)
        return FALSE;

    g_autoptr(GVariant) offer = g_variant_ref_sink(floating);
    for (gsize i = 0; next != NULL && i < g_variant_n_children(offer); i++) {
        const char *origin;
        gint64 as_of;

        g_variant_get_child(offer, i, "{&sx}", &origin, &as_of);
        if (!push(host, next, origin, as_of, error))
            return FALSE;
    }
    return TRUE;
}
