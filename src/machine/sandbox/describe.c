/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/describe.h"

#include "common/hosted.h"
#include "common/network.h"
#include "common/vardict.h"
#include "machine/base/egress.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/s3-record.h"
#include "machine/node/hardware.h"
#include "machine/node/machine.h"
#include "machine/node/nic.h"
#include "machine/records/lineage.h"
#include "machine/records/pairs.h"
#include "machine/records/secrets.h"
#include "machine/records/volumes.h"

static void add_network(GVariantBuilder *fields, const CroftSandbox *sandbox)
{
    const char *kind = croft_egress_kind(sandbox->egress);

    if (croft_address_is_valid(sandbox->host, sandbox->address_index)) {
        g_autofree char *address =
            croft_network_address(&sandbox->host->settings, sandbox->address_index);
        g_autofree char *address6 =
            croft_network_address6(&sandbox->host->settings, sandbox->address_index);

        croft_vardict_add_text(fields, "address", address);
        croft_vardict_add_text(fields, "address6", address6);
    }
    g_variant_builder_add(fields, "{sv}", "networks",
                          croft_networks_list(sandbox->networks, FALSE));
    croft_vardict_add_text(fields, "egress", kind);
    if (!g_str_equal(kind, sandbox->egress))
        g_variant_builder_add(fields, "{sv}", "allow", croft_egress_entries(sandbox->egress));
}

static void add_access(GVariantBuilder *fields, const CroftSandbox *sandbox)
{
    g_autofree char *domain = croft_hosted_domain(&sandbox->host->settings);
    g_autofree char *host_key = g_strdup(sandbox->identity.host_key_public);

    croft_vardict_add_text(fields, "access", sandbox->owner_access ? "owner" : "self");
    croft_vardict_add_text(fields, "subdomain", sandbox->id);
    croft_vardict_add_text(fields, "hostedDomain", domain);
    croft_vardict_add_text(fields, "hostKey", host_key != NULL ? g_strstrip(host_key) : NULL);
}

static void add_volumes(GVariantBuilder *fields, const CroftSandbox *sandbox,
                        const GPtrArray *mounts)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (guint i = 0; i < mounts->len; i++) {
        const CroftMountRecord *mount = mounts->pdata[i];

        g_variant_builder_add_parsed(&list, "{'name': <%s>, 'path': <%s>, 'readOnly': <%b>}",
                                     mount->volume_name, mount->path, mount->read_only);
    }
    g_variant_builder_add(fields, "{sv}", "volumes", g_variant_builder_end(&list));
    if (machine != NULL && g_atomic_int_get(&machine->lacks_volumes))
        croft_vardict_add_flag(fields, "lacksVolumes", TRUE);
}

static gint64 used_by_item(CroftHost *host, const char *id)
{
    g_autoptr(CroftStoreItem) item = id != NULL ? croft_store_get(host->store, id, NULL) : NULL;

    return item != NULL ? item->disk_used + item->layers_used : 0;
}

gint64 croft_sandbox_measure_disk(const CroftSandbox *sandbox)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    /* Every create is followed by a description, which need not wait for the store. */
    if (machine != NULL && machine->disk != NULL &&
        g_strcmp0(machine->disk->id, sandbox->disk_item) == 0)
        return croft_item_measure(machine->disk) + machine->disk->layers_used;
    return used_by_item(sandbox->host, sandbox->disk_item) +
           used_by_item(sandbox->host, sandbox->memory_item);
}

static const char *reason_of(const CroftSandbox *sandbox)
{
    if (sandbox->state == CROFT_FAILED)
        return sandbox->reason;
    if ((sandbox->cause == CROFT_CAUSE_MEMORY || sandbox->cause == CROFT_CAUSE_DISK) &&
        sandbox->state != CROFT_STARTING)
        return croft_cause_name(sandbox->cause);
    if (sandbox->state != CROFT_STOPPED)
        return NULL;
    return croft_cause_name(sandbox->cause == CROFT_CAUSE_COLD ? CROFT_CAUSE_USER : sandbox->cause);
}

GVariant *croft_sandbox_describe(const CroftSandbox *sandbox, gboolean in_full, GError **error)
{
    g_autoptr(GVariant) labels = croft_pairs_get(sandbox->host, sandbox->id, CROFT_LABELS, error);
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_auto(GStrv) secrets = NULL;
    g_autoptr(GPtrArray) mounts = NULL;
    GVariant *lineage = NULL;

    if (labels == NULL ||
        (in_full &&
         ((secrets = croft_records_list_granted(sandbox->host, sandbox->id, error)) == NULL ||
          (mounts = croft_records_list_mounts(sandbox->host, sandbox->id, error)) == NULL ||
          (lineage = croft_lineage_get(sandbox->host, sandbox->id, error)) == NULL)))
        return NULL;

    croft_vardict_add_text(&fields, "id", sandbox->id);
    croft_vardict_add_text(&fields, "name", sandbox->name);
    croft_vardict_add_text(&fields, "owner", sandbox->owner_name);
    croft_vardict_add_text(&fields, "host", croft_cluster_get_name(sandbox->host));
    croft_vardict_add_text(&fields, "state", croft_state_name(sandbox->state));
    croft_vardict_add_text(&fields, "reason", reason_of(sandbox));
    croft_vardict_add_text(&fields, "image", sandbox->image);
    croft_vardict_add_text(&fields, "size", croft_size_name(&sandbox->size));
    croft_vardict_add_number(&fields, "cpus", sandbox->size.cpus);
    croft_vardict_add_number(&fields, "memory", sandbox->size.memory);
    croft_vardict_add_number(&fields, "disk", sandbox->size.disk);
    croft_vardict_add_text(&fields, "accelerator", croft_hardware()->accelerator);
    croft_vardict_add_text(&fields, "machine", sandbox->machine);
    croft_vardict_add_flag(&fields, "isolated", sandbox->isolated);
    croft_vardict_add_flag(&fields, "noEnv", sandbox->no_env);
    add_network(&fields, sandbox);
    add_access(&fields, sandbox);
    croft_vardict_add_flag(&fields, "hasSavedMemory", sandbox->memory_item != NULL);
    g_variant_builder_add(&fields, "{sv}", "labels", labels);
    croft_vardict_add_time_unless_0(&fields, "createdAt", sandbox->created_at);
    croft_vardict_add_time_unless_0(&fields, "lastActivityAt", sandbox->last_activity);
    g_variant_builder_add(&fields, "{sv}", "idleStopMinutes",
                          g_variant_new_double((double)sandbox->idle_stop / G_TIME_SPAN_MINUTE));
    croft_vardict_add_time_unless_0(&fields, "expiresAt", sandbox->expires_at);
    croft_vardict_add_time_unless_0(&fields, "deleteAt", sandbox->delete_at);
    if (sandbox->ttl_drops_memory)
        croft_vardict_add_flag(&fields, "ttlDropsMemory", TRUE);
    if (sandbox->auto_resume > 0)
        croft_vardict_add_real(&fields, "autoResumeSeconds",
                               (double)sandbox->auto_resume / G_TIME_SPAN_SECOND);
    if (sandbox->retention > 0)
        croft_vardict_add_real(&fields, "retentionSeconds",
                               (double)sandbox->retention / G_TIME_SPAN_SECOND);
    if (sandbox->resumes > 0)
        croft_vardict_add_flag(&fields, "memoryRestored", sandbox->resume_reason == NULL);
    croft_vardict_add_text(&fields, "resumeReason", sandbox->resume_reason);
    croft_s3_record_describe(sandbox->host, sandbox->id, &fields);
    if (in_full) {
        croft_vardict_add_number(&fields, "diskUsed", croft_sandbox_measure_disk(sandbox));
        g_variant_builder_add(&fields, "{sv}", "lineage", lineage);
        g_variant_builder_add_parsed(&fields, "{'secrets', <%^as>}", secrets);
        add_volumes(&fields, sandbox, mounts);
    }
    return g_variant_builder_end(&fields);
}

GVariant *croft_sandboxes_describe(CroftHost *host, const CroftListing *listing, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) page = croft_listing_get_sandboxes(host, listing, error);

    for (guint i = 0; page != NULL && i < page->len; i++) {
        const CroftSandbox *sandbox = page->pdata[i];
        GVariant *entry = croft_sandbox_describe(sandbox, FALSE, error);

        if (entry == NULL)
            return NULL;
        croft_listing_add(&list, listing, entry, sandbox->created_at, sandbox->id);
    }
    if (listing->notes_departure && croft_listing_had_departure())
        g_variant_builder_add_parsed(&list, "{%s: <true>}", CROFT_LISTING_DEPARTED);
    return page != NULL ? g_variant_builder_end(&list) : NULL;
}
