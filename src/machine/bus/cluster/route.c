/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/route.h"

#include "machine/bus/authorize.h"
#include "machine/bus/cluster/forward.h"
#include "machine/cluster/home-cache.h"
#include "machine/records/named.h"

/* How often one call follows a thing that keeps moving. */
#define HOPS_MAX 8
/* A list should not wait long for a host that has only just died. */
#define ALL_TIMEOUT (4 * G_TIME_SPAN_SECOND)

GVariant *croft_route_here(CroftBusRequest *request, GError **error)
{
    return croft_bus_answer(request, error);
}

GVariant *croft_route_here_with_quorum(CroftBusRequest *request, GError **error)
{
    return croft_cluster_check_quorum(request->host, error) ? croft_route_here(request, error)
                                                            : NULL;
}

static GVariant *answer_with(CroftBusRequest *request, GVariant *options, GError **error)
{
    GVariant *own = request->options;

    request->options = g_variant_ref_sink(options != NULL ? options : own);

    GVariant *reply = croft_route_here(request, error);
    g_variant_unref(request->options);
    request->options = own;
    return reply;
}

GVariant *croft_route_to(CroftBusRequest *request, const char *target, GVariant *options,
                         GError **error)
{
    if (g_str_equal(target, croft_cluster_get_name(request->host)))
        return answer_with(request, options, error);

    int stream = -1;
    CroftRemoteRequest call = {CROFT_FORWARD_OPERATION, croft_forward_pack(request, options, error),
                               CROFT_REMOTE_NO_TIMEOUT, .reply_stream = &stream};
    g_autoptr(GVariant) result =
        call.arguments != NULL ? croft_remote_call(request->host, target, &call, error) : NULL;

    if (stream >= 0)
        request->call->reply_fds = g_unix_fd_list_new_from_array(&stream, 1);
    return result != NULL ? croft_forward_unpack(result, error) : NULL;
}

GPtrArray *croft_route_to_all(CroftBusRequest *request, GVariant *options)
{
    GError *failure = NULL;
    CroftRemoteRequest call = {CROFT_FORWARD_OPERATION,
                               croft_forward_pack(request, options, &failure), ALL_TIMEOUT};

    if (call.arguments == NULL) {
        CroftRemoteAnswer own = {g_strdup(croft_cluster_get_name(request->host)), NULL, failure};
        GPtrArray *answers =
            g_ptr_array_new_with_free_func((GDestroyNotify)croft_remote_answer_free);

        g_ptr_array_add(answers, g_memdup2(&own, sizeof own));
        return answers;
    }

    GPtrArray *answers = croft_remote_call_all(request->host, &call);
    for (guint i = 0; i < answers->len; i++) {
        CroftRemoteAnswer *answer = answers->pdata[i];
        g_autoptr(GVariant) result = g_steal_pointer(&answer->result);

        if (result != NULL)
            answer->result = croft_forward_unpack(result, &answer->error);
    }
    return answers;
}

/* Or that another owner's exists would show when its host is down. */
static gboolean may_see(const CroftBusRequest *request, const CroftHome *home, const char *owner)
{
    if (owner == NULL || request->owner.is_root)
        return TRUE;
    return g_str_equal(home->owner, owner) && (!g_str_equal(home->kind, CROFT_KIND_SANDBOX) ||
                                               croft_owner_sees(&request->owner, home->id));
}

/* Sets *@home to NULL if there is none that the caller may see. */
static gboolean find_home(const CroftBusRequest *request, const char *kind, const char *name,
                          gboolean is_afresh, CroftHome **home, GError **error)
{
    gboolean has_owner = !croft_action_is_a_services(request->method->action);
    g_autofree CroftOwnerRecord *owner =
        has_owner ? croft_records_get_owner(request->host, request->owner.id, error) : NULL;
    const char *owner_name = owner != NULL ? owner->name : NULL;

    if ((has_owner && owner == NULL) ||
        !croft_home_cache_find(request->host, kind, owner_name, name, is_afresh, home, error))
        return FALSE;
    if (*home != NULL && !may_see(request, *home, owner_name))
        g_clear_pointer(home, croft_home_free);
    return TRUE;
}

/* Whether it may only mean that the call went to a former home. */
static gboolean is_misdirected(const GError *failure)
{
    return g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
           g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE);
}

GVariant *croft_route_to_home(CroftBusRequest *request, const char *kind, const char *name,
                              GError **error)
{
    CroftHost *host = request->host;
    g_autoptr(CroftHome) asked = NULL;
    g_autoptr(GError) failure = NULL;
    GVariant *reply;

    if (!croft_cluster_is_member(host))
        return croft_route_here(request, error);
    if (croft_records_has_named(host, kind, request->owner.id, name)) {
        if ((reply = croft_route_here(request, &failure)) != NULL)
            return reply;
        if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
            croft_records_has_named(host, kind, request->owner.id, name)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }

    for (int hop = 0; hop < HOPS_MAX && (failure == NULL || is_misdirected(failure)); hop++) {
        g_autoptr(CroftHome) home = NULL;

        if (!find_home(request, kind, name, failure != NULL, &home,
                       failure == NULL ? &failure : NULL))
            break;
        if (home == NULL)
            return croft_route_here(request, error);
        if (asked != NULL && g_str_equal(home->host, asked->host) && home->epoch == asked->epoch)
            break;
        g_clear_error(&failure);
        if ((reply = croft_route_to(request, home->host, NULL, &failure)) != NULL)
            return reply;
        g_clear_pointer(&asked, croft_home_free);
        asked = g_steal_pointer(&home);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}
