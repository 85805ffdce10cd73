/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/commands.h"

#include "machine/account/claim.h"
#include "machine/cluster/directory.h"

/* Beyond this many unfinished claims, the hosts of all are forgotten. */
#define CLAIMS_MAX 65536

static GMutex lock;
static GHashTable *hosts; /* the one that gave each claim */

static void remember(const char *claim, const char *host)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    if (hosts == NULL)
        hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(hosts) >= CLAIMS_MAX)
        g_hash_table_remove_all(hosts);
    if (host != NULL)
        g_hash_table_insert(hosts, g_strdup(claim), g_strdup(host));
    else
        g_hash_table_remove(hosts, claim);
}

static char *recall(const char *claim)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    return hosts != NULL ? g_strdup(g_hash_table_lookup(hosts, claim)) : NULL;
}

/* Passes the call on with the sender named as a claim's holder, which means the same everywhere. */
static GVariant *route_as_holder(CroftBusRequest *request,
                                 GVariant *(*route)(CroftBusRequest *request, GError **error),
                                 GError **error)
{
    const CroftCaller *own = request->caller;
    g_autofree char *holder = croft_claim_name_holder(request->host, own->sender);
    CroftCaller caller = *own;

    caller.sender = holder;
    request->caller = &caller;

    GVariant *reply = route(request, error);
    request->caller = own;
    return reply;
}

static const char *get_field(GVariant *reply, const char *name)
{
    g_autoptr(GVariant) answer = g_variant_get_child_value(reply, 0);

    return croft_vardict_text(answer, name);
}

/* A result comes before a claim, that before a wait, and any of them before an error. */
static int rank(const CroftRemoteAnswer *answer)
{
    if (answer->result == NULL)
        return g_error_matches(answer->error, CROFT_ERROR, CROFT_ERROR_IDEMPOTENCY_CONFLICT) ||
               g_error_matches(answer->error, CROFT_ERROR, CROFT_ERROR_FORBIDDEN);

    const char *state = get_field(answer->result, "state");
    if (g_strcmp0(state, "pending") == 0)
        return 2;
    return g_strcmp0(state, "done") == 0 ? 4 : 3;
}

/* The record of a command outlasts its sandbox, on whichever host last had that. */
static GVariant *begin(CroftBusRequest *request, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GVariant *reply = croft_route_to_home(request, CROFT_KIND_SANDBOX,
                                          croft_bus_request_get_name(request), &failure);

    if (reply != NULL)
        return g_variant_take_ref(reply);

    g_autoptr(GPtrArray) answers = g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)
                                       ? croft_route_to_all(request, NULL)
                                       : g_ptr_array_new();
    const CroftRemoteAnswer *best = &(CroftRemoteAnswer){.error = failure};
    for (guint i = 0; i < answers->len; i++) {
        if (rank(answers->pdata[i]) > rank(best))
            best = answers->pdata[i];
    }
    if (best->result == NULL)
        g_propagate_error(error, g_error_copy(best->error));
    return best->result != NULL ? g_variant_ref(best->result) : NULL;
}

GVariant *croft_route_begin_exec(CroftBusRequest *request, GError **error)
{
    GVariant *reply = route_as_holder(request, begin, error);

    if (reply != NULL && get_field(reply, "errand") != NULL) {
        const char *host = get_field(reply, "host");

        remember(croft_vardict_text(request->options, "claim"),
                 host != NULL ? host : croft_cluster_get_name(request->host));
    }
    return reply;
}

/* A host that did not give the claim does nothing. The gateway tries again after a failure. */
static GVariant *finish_everywhere(CroftBusRequest *request, GError **error)
{
    g_autoptr(GPtrArray) answers = croft_route_to_all(request, NULL);

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result == NULL) {
            g_propagate_error(error, g_error_copy(answer->error));
            return NULL;
        }
    }
    return croft_call_reply_nothing();
}

static GVariant *finish(CroftBusRequest *request, GError **error)
{
    const char *claim = croft_bus_request_get_name(request);
    g_autofree char *name = recall(claim);
    g_autoptr(CroftClusterHost) host =
        name != NULL ? croft_cluster_find_host(request->host, name, NULL) : NULL;

    if (host == NULL)
        return finish_everywhere(request, error);

    GVariant *reply = croft_route_to(request, name, NULL, error);
    if (reply != NULL)
        remember(claim, NULL);
    return reply;
}

GVariant *croft_route_finish_exec(CroftBusRequest *request, GError **error)
{
    return route_as_holder(request, finish, error);
}
