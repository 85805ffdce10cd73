/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sends a sandbox's calls to its host, and a create to the best one. */
#include "machine/bus/cluster/sandboxes.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "machine/base/size-request.h"
#include "machine/bus/cluster/forward.h"
#include "machine/cluster/home-cache.h"
#include "machine/cluster/placement.h"
#include "machine/node/capacity.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/pool.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/source.h"

/* A create that so many hosts refuse has little hope. */
#define HOSTS_TRIED_MAX 8
/* Free memory is rounded to this, and pools are listed up to that, to keep a status steady. */
#define MEMORY_STEP (256 * CROFT_MIB)
#define WARM_POOLS_MAX 32

gboolean croft_route_needs_quorum(const char *method)
{
    static const char *const uses[] = {"Run",           "Exec",           "RunCode",
                                       "StartCode",     "ListContexts",   "CreateContext",
                                       "DeleteContext", "RestartContext", "OpenStream",
                                       "OpenTunnel",    "DeriveKey",      NULL};

    return g_str_equal(croft_bus_find_method(method)->action, CROFT_ACTION_MANAGE) &&
           !g_strv_contains(uses, method);
}

GVariant *croft_route_to_sandbox(CroftBusRequest *request, GError **error)
{
    if (croft_route_needs_quorum(request->method->name) &&
        !croft_cluster_check_quorum(request->host, error))
        return NULL;
    return croft_route_to_home(request, CROFT_KIND_SANDBOX, strrchr(request->path, '/') + 1, error);
}

static GVariant *route_by_name(CroftBusRequest *request, GError **error)
{
    return croft_route_to_home(request, CROFT_KIND_SANDBOX, croft_bus_request_get_name(request),
                               error);
}

/* What is wrong with the source or the size is left for the host that answers to say. */
static GStrv rank_hosts(CroftBusRequest *request, const CroftCreateSandboxOptions *options)
{
    g_autoptr(CroftSourceLocation) source =
        croft_source_locate(request->host, &request->owner, request->options);
    CroftSizeRequest asked = CROFT_BUS_SIZE(options);
    CroftNeeds needs = {.size = request->host->settings.default_size};

    if (source != NULL) {
        needs.disk_item = source->disk_item;
        needs.holders = (const char *const *)source->hosts;
        if (source->size.cpus > 0)
            needs.size.cpus = source->size.cpus;
        if (source->size.memory > 0)
            needs.size.memory = source->size.memory;
        if (source->has_memory)
            needs.size.disk = source->size.disk;
    }
    if (!croft_size_request_apply(&asked, source != NULL ? source->size.disk : 0, &needs.size,
                                  NULL))
        needs.disk_item = NULL;
    return croft_placement_rank(request->host, &needs);
}

/* Then it made nothing, and another host may. */
static gboolean is_refusal(const GError *failure)
{
    return g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_CAPACITY_EXCEEDED) ||
           g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE) ||
           g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NO_READY_MACHINE);
}

/* So that its first command need not ask etcd. */
static GVariant *create_on(CroftBusRequest *request, const char *target, GError **error)
{
    GVariant *reply = croft_route_to(request, target, NULL, error);
    g_autoptr(GVariant) sandbox = reply != NULL ? g_variant_get_child_value(reply, 0) : NULL;
    CroftHome home = {CROFT_KIND_SANDBOX, .epoch = 1};

    if (sandbox != NULL && g_variant_is_of_type(sandbox, G_VARIANT_TYPE_VARDICT) &&
        !g_str_equal(target, croft_cluster_get_name(request->host)) &&
        g_variant_lookup(sandbox, "id", "&s", &home.id) &&
        g_variant_lookup(sandbox, "owner", "&s", &home.owner) &&
        g_variant_lookup(sandbox, "name", "&s", &home.name) &&
        g_variant_lookup(sandbox, "host", "&s", &home.host))
        croft_home_cache_add(&home);
    return reply;
}

static GVariant *place(CroftBusRequest *request, const CroftCreateSandboxOptions *options,
                       GError **error)
{
    g_auto(GStrv) hosts = rank_hosts(request, options);
    g_autoptr(GError) first = NULL;
    guint tried = 0;

    /* This host then says why, or has the answer to a retry. */
    if (hosts[0] == NULL)
        return croft_route_here(request, error);
    for (; hosts[tried] != NULL && tried < HOSTS_TRIED_MAX; tried++) {
        g_autoptr(GError) failure = NULL;
        GVariant *reply = create_on(request, hosts[tried], &failure);

        if (reply != NULL)
            return reply;
        if (!is_refusal(failure) || !croft_cluster_check_quorum(request->host, NULL)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (first == NULL)
            first = g_steal_pointer(&failure);
    }
    croft_fail(error, first->code, _("No host could make the sandbox. Host \"%s\" said: %s"),
               hosts[0], first->message);
    return NULL;
}

static GVariant *route_create(CroftBusRequest *request, GError **error)
{
    CroftCreateSandboxOptions options = {0};

    if (!croft_cluster_check_quorum(request->host, error))
        return NULL;
    /* A caller without the right hears that, and not what else is wrong. */
    if (!croft_bus_request_parse(request, croft_create_sandbox_options, &options, NULL))
        return croft_route_here(request, error);
    if (options.host == NULL)
        return place(request, &options, error);

    g_autoptr(CroftClusterHost) member = croft_cluster_find_host(request->host, options.host, NULL);
    return member != NULL ? create_on(request, options.host, error)
                          : croft_route_here(request, error);
}

static void add_memory(GVariantDict *status, const char *name, gint64 bytes)
{
    g_variant_dict_insert(status, name, "x", MAX(bytes, 0) / MEMORY_STEP * MEMORY_STEP);
}

static void describe_capacity(CroftHost *host, GVariantDict *status)
{
    CroftCapacity capacity = {0};
    gboolean takes_more =
        croft_capacity_read(host, &capacity, NULL) &&
        capacity.memory.available >= host->settings.memory_reserve + CROFT_MACHINE_START_BYTES &&
        capacity.disk.available >= host->settings.disk_reserve;

    add_memory(status, CROFT_STATUS_FREE_MEMORY, capacity.memory.available);
    add_memory(status, CROFT_STATUS_ROOM,
               takes_more ? capacity.memory.limit - capacity.memory.committed : 0);
}

static void add_pool(const CroftPoolSource *source, gpointer data)
{
    GPtrArray *pools = data;

    if (pools->len < WARM_POOLS_MAX)
        g_ptr_array_add(pools, croft_placement_name_pool(source->disk_id, &source->size));
}

static void describe(CroftHost *host, GVariantDict *status)
{
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func(g_free);

    croft_pools_list_warm(host->pools, add_pool, pools);
    g_variant_dict_insert(status, CROFT_STATUS_OPEN, "b",
                          !croft_host_is_closed(host, CROFT_CLOSED_AT_ALL) &&
                              croft_hardware_check_allowed(host, NULL));
    describe_capacity(host, status);
    g_variant_dict_insert_value(status, CROFT_STATUS_WARM,
                                g_variant_new_strv((const char *const *)pools->pdata, pools->len));
}

/* A running sandbox that was renamed still has its old name in its policy and its variables. */
static gboolean join(CroftHost *host, GPtrArray *notes, GError **error)
{
    guint earlier = notes->len;
    gboolean is_synced = croft_directory_sync(host, notes, error);
    g_autoptr(GPtrArray) sandboxes =
        notes->len > earlier ? croft_sandbox_list(host, NULL, NULL) : NULL;

    for (guint i = 0; sandboxes != NULL && i < sandboxes->len; i++) {
        const CroftSandbox *sandbox = sandboxes->pdata[i];
        g_autoptr(CroftMachine) machine = croft_machines_find(host, sandbox->machine);

        if (machine == NULL)
            continue;
        g_atomic_int_set(&machine->has_old_variables, TRUE);
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
        croft_host_defer(host, croft_sandbox_reconcile, sandbox->id);
    }
    return is_synced;
}

static gboolean leave(CroftHost *host, GError **error)
{
    /* What is left without quorum goes when the others forget this host. */
    G_GNUC_UNUSED gboolean is_removed =
        croft_cluster_check_quorum(host, NULL) &&
        croft_directory_remove_host(host, croft_cluster_get_name(host), NULL);

    return TRUE;
}

static gboolean forget(CroftHost *host, const char *name, GPtrArray *notes, GError **error)
{
    return croft_directory_remove_host(host, name, error);
}

static void stop(CroftHost *host)
{
    croft_directory_stop(host);
    croft_home_cache_clear();
}

const CroftClusterPart croft_sandboxes_part = {
    .join = join,
    .start = croft_directory_start,
    .stop = stop,
    .leave = leave,
    .forget = forget,
    .describe = describe,
    .operations =
        (const CroftRemoteOperation[]){
            {CROFT_FORWARD_OPERATION, croft_forward_answer},
            {CROFT_FIND_HOME, croft_home_cache_handle_find},
            {NULL},
        },
    .routes =
        (const CroftRoute[]){
            {"Create", route_create},
            {"CreateSandbox", route_create},
            {"GetSandbox", route_by_name},
            {"GetSandboxMetrics", route_by_name},
            {NULL},
        },
};
