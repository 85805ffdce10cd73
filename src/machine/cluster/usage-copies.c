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

/* Each member is an origin and its time: this host's own first, then those of hosts that are gone.
 */
GVariant *croft_usage_copies_handle_offer(CroftRemoteCall *call, GError **error)
{
    g_autofree CroftInstance *instance = croft_records_get_instance(call->host, error);
    g_autoptr(GPtrArray) copies =
        instance != NULL ? croft_records_list_usage_copies(call->host, error) : NULL;
    GVariantBuilder offer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{sx}"));

    if (copies == NULL)
        return NULL;
    g_variant_builder_add(&offer, "{sx}", instance->id, g_get_real_time());
    for (guint i = 0; i < copies->len; i++) {
        const CroftUsageCopy *copy = copies->pdata[i];

        if (copy->source[0] == '\0' && copy->as_of > 0)
            g_variant_builder_add(&offer, "{sx}", copy->origin, copy->as_of);
    }
    return g_variant_new_parsed("{'origins': %v}", g_variant_builder_end(&offer));
}

GVariant *croft_usage_copies_handle_read(CroftRemoteCall *call, GError **error)
{
    const char *origin = croft_vardict_text(call->arguments, "origin");
    CroftSpanPosition position = {croft_vardict_number(call->arguments, "after"),
                                  croft_vardict_text(call->arguments, "open")};
    g_autofree CroftInstance *instance = croft_records_get_instance(call->host, error);

    if (instance == NULL)
        return NULL;

    g_autofree CroftSpanPage *page = croft_records_pack_spans(
        call->host, g_strcmp0(origin, instance->id) == 0 ? NULL : origin, &position, error);
    return page != NULL ? g_variant_new_parsed("{'spans': <%s>, 'last': <%x>, 'isLast': <%b>}",
                                               page->spans, page->last, page->is_last)
                        : NULL;
}

GVariant *croft_usage_copies_handle_copy(CroftRemoteCall *call, GError **error)
{
    return croft_usage_copies_update(call->host, error) ? g_variant_new("a{sv}", NULL) : NULL;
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
    for (CroftSpanPage page = {0}; !page.is_last;) {
        g_autofree CroftSpanPosition *position =
            croft_records_get_span_position(host, copy->origin, error);

        if (position == NULL || g_cancellable_set_error_if_cancelled(host->exiting, error))
            return FALSE;

        CroftRemoteRequest request = {
            CROFT_READ_SPANS, g_variant_new_parsed("{'origin': <%s>, 'after': <%x>, 'open': <%s>}",
                                                   copy->origin, position->after, position->open)};
        g_autoptr(GVariant) answer = croft_remote_call(host, copy->source, &request, error);
        if (answer == NULL)
            return FALSE;
        page.spans = croft_vardict_text(answer, "spans");
        page.last = croft_vardict_number(answer, "last");
        g_variant_lookup(answer, "isLast", "b", &page.is_last);
        if (!croft_records_add_spans(host, copy, &page, error))
            return FALSE;
    }
    return TRUE;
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

gboolean croft_usage_copies_hand_over(CroftHost *host, GError **error)
{
    g_autofree char *next = find_neighbour(host, 1);
    CroftRemoteRequest request = {CROFT_COPY_USAGE, .timeout = CROFT_REMOTE_NO_TIMEOUT};
    g_autoptr(GVariant) done = next != NULL ? croft_remote_call(host, next, &request, error) : NULL;

    return next == NULL || done != NULL;
}
