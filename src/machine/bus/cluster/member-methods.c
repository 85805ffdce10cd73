/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The administrator's methods for a cluster. croft-clusterd's membership file decides whether the
 * host is a member: a join writes it before the parts join, and a leave removes it after they have
 * left. So after a kill anywhere, the next start either joins or finds the host alone.
 */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "cluster/membership.h"
#include "common/vardict.h"
#include "machine/admin/admin.h"
#include "machine/admin/hosts.h"
#include "machine/bus/cluster/parts.h"
#include "machine/cluster/cluster.h"

#define TOKEN_LIFE G_TIME_SPAN_HOUR
#define JOIN_TIMEOUT (20 * G_TIME_SPAN_SECOND)
#define JOIN_POLL (250 * G_TIME_SPAN_MILLISECOND)
#define VIEW_TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define VIEW_POLL (50 * G_TIME_SPAN_MILLISECOND)

static GMutex changing;

static GVariant *reply_notes(const char *name, GPtrArray *notes)
{
    return g_variant_new_parsed("({'name': <%s>, 'notes': <%@as>},)", name,
                                g_variant_new_strv((const char *const *)notes->pdata, notes->len));
}

static void add_identity(GVariantBuilder *request, CroftHost *host, const char *name,
                         const char *address)
{
    croft_vardict_add_text(request, "name", name != NULL ? name : croft_cluster_get_name(host));
    croft_vardict_add_text(request, "address", address);
}

static void add_settings(GVariantBuilder *request, CroftHost *host)
{
    g_variant_builder_add(request, "{sv}", "settings",
                          croft_settings_describe_shared(&host->settings));
}

static gboolean join_parts(CroftHost *host, GPtrArray *notes, GError **error)
{
    g_autoptr(GError) cause = NULL, undoing = NULL;
    gint64 deadline = g_get_monotonic_time() + JOIN_TIMEOUT;

    /* The first contact with etcd may be slow, or come during an election. */
    while (!croft_parts_join(host, notes, &cause) &&
           g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE) &&
           g_get_monotonic_time() < deadline && !g_cancellable_is_cancelled(host->exiting)) {
        g_clear_error(&cause);
        g_usleep(JOIN_POLL);
    }
    if (cause == NULL)
        return TRUE;
    if (croft_cluster_is_member(host) ||
        !g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_WRONG_STATE))
        g_prefix_error(&cause, _("This host has not finished joining, and goes on trying: "));
    else if (!croft_hosts_do("Leave", g_variant_new_parsed("{'force': <true>}"), &undoing))
        g_message("A join that was refused is not undone: %s", undoing->message);
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
}

static GVariant *enter(CroftHost *host, const char *method, GVariantBuilder *request,
                       GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) unsettled = NULL;

    if (!croft_hosts_do(method, g_variant_builder_end(request), error) ||
        !join_parts(host, notes, error))
        return NULL;
    if (!croft_hosts_do("Settle", NULL, &unsettled))
        g_ptr_array_add(notes, g_strdup(unsettled->message));
    return reply_notes(croft_cluster_get_name(host), notes);
}

GVariant *croft_handle_init_cluster(CroftBusRequest *request,
                                    const CroftInitClusterOptions *options, GError **error)
{
    g_auto(GVariantBuilder) fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    add_identity(&fields, request->host, options->name, options->address);
    croft_vardict_add_text(&fields, "etcdAuthority", options->etcd_authority);
    croft_vardict_add_text(&fields, "etcdIdentity", options->etcd_identity);
    if (options->etcd_urls != NULL)
        g_variant_builder_add(&fields, "{sv}", "etcdUrls", options->etcd_urls);
    return enter(request->host, "Init", &fields, error);
}

GVariant *croft_handle_join_cluster(CroftBusRequest *request,
                                    const CroftJoinClusterOptions *options, GError **error)
{
    g_auto(GVariantBuilder) fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "token", croft_bus_request_get_name(request));
    add_identity(&fields, request->host, options->name, options->address);
    add_settings(&fields, request->host);
    return enter(request->host, "Join", &fields, error);
}

static gboolean check_member(gboolean is_member, GError **error)
{
    return is_member ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("This host is in no cluster: \"croftctl cluster init\" makes one"));
}

GVariant *croft_handle_create_join_token(CroftBusRequest *request,
                                         const CroftCreateJoinTokenOptions *options, GError **error)
{
    g_auto(GVariantBuilder) fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GTimeSpan life = options->has_expires_in_seconds ? options->expires_in_seconds : TOKEN_LIFE;

    if (!check_member(croft_cluster_is_member(request->host), error))
        return NULL;
    croft_vardict_add_number(&fields, "expiresInSeconds", life / G_TIME_SPAN_SECOND);
    add_settings(&fields, request->host);

    g_autoptr(GVariant) token =
        croft_hosts_call("CreateToken", g_variant_builder_end(&fields), "a{sv}", error);
    return croft_reply_one(token);
}

/* After an election or a start, this service is in touch a little later than croft-clusterd. */
static gboolean await_quorum(CroftHost *host, GTimeSpan timeout, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + timeout;

    while (g_get_monotonic_time() < deadline && !croft_cluster_check_quorum(host, NULL))
        g_usleep(VIEW_POLL);
    return croft_cluster_check_quorum(host, error);
}

GVariant *croft_handle_leave_cluster(CroftBusRequest *request,
                                     const CroftLeaveClusterOptions *options, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    CroftHost *host = request->host;

    if (!check_member(croft_hosts_have_cluster(), error) ||
        (!options->force && !croft_hosts_do("CheckLeave", NULL, error)))
        return NULL;

    /* Without a quorum the parts leave their keys in etcd, and only a forget removes those. */
    g_autoptr(CroftMembership) membership = croft_membership_load(NULL);
    gboolean is_silent =
        membership != NULL && membership->is_confirmed && !membership->is_forgotten &&
        !await_quorum(host, options->force ? 0 : JOIN_TIMEOUT, options->force ? NULL : error);
    if (is_silent && !options->force)
        return NULL;
    return croft_reply_done(croft_parts_leave(host, error) &&
                            croft_hosts_do("Leave",
                                           g_variant_new_parsed("{'force': <%b>, 'silent': <%b>}",
                                                                options->force, is_silent),
                                           error));
}

GVariant *croft_handle_evacuate(CroftBusRequest *request, const CroftEvacuateOptions *options,
                                GError **error)
{
    g_autoptr(GVariant) sandboxes =
        croft_admin_evacuate(request->host, options->grace_seconds, error);

    return croft_reply_one(sandboxes);
}

GVariant *croft_handle_list_members(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_hosts_list(request->host));
}

/* This service learns of the change by its watch, which a restart of etcd breaks for a while. */
static gboolean await_gone(CroftHost *host, const char *name, GError **error)
{
    for (gint64 deadline = g_get_monotonic_time() + VIEW_TIMEOUT; g_get_monotonic_time() < deadline;
         g_usleep(VIEW_POLL)) {
        g_autoptr(CroftClusterHost) member = croft_cluster_find_host(host, name, NULL);

        if (member == NULL && croft_cluster_check_quorum(host, NULL))
            return TRUE;
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("%s is only half forgotten: run the command again"), name);
}

GVariant *croft_handle_forget_host(CroftBusRequest *request, const CroftForgetHostOptions *options,
                                   GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    const char *name = croft_bus_request_get_name(request);
    CroftHost *host = request->host;

    if (!check_member(croft_cluster_is_member(host), error))
        return NULL;

    g_autoptr(CroftClusterHost) member = croft_cluster_find_host(host, name, NULL);
    g_autoptr(GVariant) fields =
        g_variant_ref_sink(g_variant_new_parsed("{'name': <%s>, 'up': <%b>, 'force': <%b>}", name,
                                                member != NULL && member->is_up, options->force));
    if (!croft_hosts_do("Forget", fields, error) || !await_gone(host, name, error) ||
        !croft_parts_forget(host, name, notes, error) ||
        !croft_hosts_do("FinishForget", fields, error))
        return NULL;
    return reply_notes(name, notes);
}
