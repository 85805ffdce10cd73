/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/metrics.h"

#include <unistd.h>

#include "common/vardict.h"
#include "machine/account/quota.h"
#include "machine/cluster/cluster.h"
#include "machine/node/capacity.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/pool.h"
#include "machine/records/events.h"
#include "machine/records/quotas.h"
#include "machine/records/selection.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/pressure/monitor.h"

/* Of /proc/PID/stat, counting from the one after the name. stime follows it. */
#define UTIME_FIELD 11

static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", (int)pid, name);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strdup(text) : NULL;
}

static gint64 find_bytes(const char *status, const char *key)
{
    const char *line = strstr(status, key);

    return line != NULL ? g_ascii_strtoll(line + strlen(key), NULL, 10) * 1024 : 0;
}

/* Pages of the template are everyone's, so only those that QEMU has to itself count. */
CroftMachineLoad croft_metrics_measure(CroftHost *host, const char *machine_id)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(host, machine_id);
    CroftMachineLoad load = {0};

    if (machine == NULL)
        return load;

    g_autofree char *stat = read_proc(machine->pid, "stat");
    g_autofree char *status = read_proc(machine->pid, "status");
    const char *name_end = stat != NULL ? g_strrstr(stat, ") ") : NULL;
    /* Checked last: if it is still alive, the process id has not been reused. */
    if (name_end == NULL || status == NULL || !croft_machine_is_alive(machine))
        return load;

    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", UTIME_FIELD + 3);
    if (g_strv_length(fields) == UTIME_FIELD + 3)
        load.cpu_seconds = (g_ascii_strtod(fields[UTIME_FIELD], NULL) +
                            g_ascii_strtod(fields[UTIME_FIELD + 1], NULL)) /
                           (double)sysconf(_SC_CLK_TCK);
    load.memory = find_bytes(status, "\nRssAnon:") + find_bytes(status, "\nVmSwap:");
    return load;
}

GVariant *croft_metrics_of_sandbox(const CroftSandbox *sandbox, GError **error)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariant *floating = croft_sandbox_describe(sandbox, TRUE, error);

    if (floating == NULL)
        return NULL;

    g_autoptr(GVariant) description = g_variant_ref_sink(floating);
    CroftMachineLoad load = croft_metrics_measure(sandbox->host, sandbox->machine);
    croft_vardict_add_time(&fields, "time", g_get_real_time());
    croft_vardict_add_text(&fields, "state", croft_state_name(sandbox->state));
    croft_vardict_add_number(&fields, "cpus", sandbox->size.cpus);
    croft_vardict_add_real(&fields, "cpuSeconds", load.cpu_seconds);
    croft_vardict_add_number(&fields, "memory", sandbox->size.memory);
    croft_vardict_add_number(&fields, "memoryUsed", load.memory);
    croft_vardict_add_number(&fields, "disk", sandbox->size.disk);
    croft_vardict_add_number(&fields, "diskUsed", croft_vardict_number(description, "diskUsed"));
    return g_variant_builder_end(&fields);
}

GVariant *croft_metrics_get_health(CroftHost *host)
{
    CroftCapacity capacity = {0};
    gboolean open = !croft_host_is_closed(host, CROFT_CLOSED_AT_ALL);
    gboolean records = croft_capacity_read(host, &capacity, NULL);
    gboolean memory = capacity.memory.available >= host->settings.memory_reserve;
    gboolean disk = capacity.disk.available >= host->settings.disk_reserve;

    return g_variant_new_parsed("{'ok': <%b>, 'checks': <{'open': <%b>, 'records': <%b>,"
                                " 'memory': <%b>, 'disk': <%b>}>}",
                                open && records && memory && disk, open, records, memory, disk);
}

typedef struct {
    GString *text;
    const char *family;
} Page;

static void begin_family(Page *page, const char *name, const char *help)
{
    page->family = name;
    g_string_append_printf(page->text, "# HELP croft_%s %s\n# TYPE croft_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

/* The rest are labels' names and values. */
G_GNUC_NULL_TERMINATED static void add_sample(Page *page, double value, ...)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    const char *separator = "{";
    va_list labels;

    g_string_append_printf(page->text, "croft_%s", page->family);
    va_start(labels, value);
    for (const char *name; (name = va_arg(labels, const char *)) != NULL; separator = ",") {
        g_autoptr(GString) text = g_string_new(va_arg(labels, const char *));

        g_string_replace(text, "\\", "\\\\", 0);
        g_string_replace(text, "\"", "\\\"", 0);
        g_string_replace(text, "\n", "\\n", 0);
        g_string_append_printf(page->text, "%s%s=\"%s\"", separator, name, text->str);
    }
    va_end(labels);
    g_string_append_printf(page->text, "%s %s\n", separator[0] == ',' ? "}" : "",
                           g_ascii_formatd(number, sizeof number, "%.15g", value));
}

static void add_resource(Page *page, const CroftHostResource *resource)
{
    add_sample(page, (double)resource->total, "kind", "total", NULL);
    add_sample(page, (double)resource->available, "kind", "available", NULL);
    add_sample(page, (double)resource->committed, "kind", "committed", NULL);
    add_sample(page, (double)resource->limit, "kind", "limit", NULL);
}

static gboolean add_host(Page *page, CroftHost *host, GError **error)
{
    g_autoptr(GVariant) pools = g_variant_ref_sink(croft_pools_describe(host->pools));
    gint64 states[CROFT_N_STATES], ready = 0, blank = 0;
    CroftCapacity capacity = {0};

    if (!croft_capacity_read(host, &capacity, error) || !croft_sandbox_count(host, states, error))
        return FALSE;
    begin_family(page, "build_info", "The version, and what runs the guests.");
    add_sample(page, 1, "version", PACKAGE_VERSION, "accelerator", croft_hardware()->accelerator,
               NULL);
    begin_family(page, "sandboxes", "Sandboxes in each state.");
    for (int state = 0; state < CROFT_N_STATES; state++)
        add_sample(page, (double)states[state], "state", croft_state_name(state), NULL);
    begin_family(page, "memory_bytes", "The host's memory, and what is promised of it.");
    add_resource(page, &capacity.memory);
    begin_family(page, "memory_stops_total", "Sandboxes stopped because memory was short.");
    add_sample(page, croft_monitor_count_stops(host->monitor), NULL);
    begin_family(page, "memory_paused_sandboxes", "Sandboxes paused until memory is freed.");
    add_sample(page, croft_monitor_count_paused(host->monitor), NULL);
    begin_family(page, "disk_bytes", "The host's disk, and what is promised of it.");
    add_resource(page, &capacity.disk);
    for (gsize i = 0; i < g_variant_n_children(pools); i++) {
        g_autoptr(GVariant) pool = g_variant_get_child_value(pools, i);

        ready += croft_vardict_number(pool, "ready");
        blank += croft_vardict_number(pool, "blank");
    }
    begin_family(page, "pool_machines", "Machines that wait in the pools.");
    add_sample(page, (double)ready, "kind", "ready", NULL);
    add_sample(page, (double)blank, "kind", "blank", NULL);
    return TRUE;
}

static gboolean add_events(Page *page, CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) records = croft_records_count_events(host, error);

    begin_family(page, "events_total", "Events of each type.");
    for (guint i = 0; records != NULL && i < records->len; i++) {
        const CroftEventCount *events = records->pdata[i];

        add_sample(page, (double)events->count, "type", events->type, NULL);
    }
    return records != NULL;
}

static gboolean add_owners(Page *page, CroftHost *host, GError **error)
{
    /* A series may not appear twice. */
    g_autoptr(GPtrArray) records = croft_records_list_newest_owners(host, error);
    g_autofree CroftQuotaStatus *statuses =
        g_new0(CroftQuotaStatus, records != NULL ? records->len : 0);

    if (records == NULL)
        return FALSE;
    for (guint i = 0; i < records->len; i++) {
        const CroftOwnerRecord *owner = records->pdata[i];

        if (!croft_quota_read(host, owner->id, &statuses[i], error))
            return FALSE;
    }
    for (int limits = 0; limits <= 1; limits++) {
        begin_family(page, limits ? "owner_limit" : "owner_used",
                     limits ? "An owner's limits." : "What an owner uses of each quota.");
        for (guint i = 0; i < records->len; i++) {
            const CroftOwnerRecord *owner = records->pdata[i];

            for (int quota = 0; quota < CROFT_N_QUOTAS; quota++) {
                double value = (limits ? statuses[i].limit : statuses[i].used)[quota];

                if (value >= 0)
                    add_sample(page, value, "owner", owner->name, "quota", croft_quota_name(quota),
                               NULL);
            }
        }
    }
    return TRUE;
}

static gboolean add_sandboxes(Page *page, CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) records = croft_records_select(host, CROFT_SELECT_WITH_MACHINE, error);
    g_autofree CroftMachineLoad *loads =
        g_new0(CroftMachineLoad, records != NULL ? records->len : 0);
    g_autoptr(GPtrArray) owners = g_ptr_array_new_with_free_func(g_free);

    if (records == NULL)
        return FALSE;
    begin_family(page, "sandbox_cpu_seconds_total", "Processor time of a sandbox's machine.");
    for (guint i = 0; i < records->len; i++) {
        const CroftSandboxSummary *sandbox = records->pdata[i];
        CroftOwnerRecord *owner = croft_records_get_owner(host, sandbox->owner, error);

        if (owner == NULL)
            return FALSE;
        g_ptr_array_add(owners, owner);
        loads[i] = croft_metrics_measure(host, sandbox->machine);
        add_sample(page, loads[i].cpu_seconds, "sandbox", sandbox->id, "owner", owner->name, NULL);
    }
    begin_family(page, "sandbox_memory_bytes", "Memory that a sandbox's machine has to itself.");
    for (guint i = 0; i < records->len; i++) {
        const CroftSandboxSummary *sandbox = records->pdata[i];
        const CroftOwnerRecord *owner = owners->pdata[i];

        add_sample(page, (double)loads[i].memory, "sandbox", sandbox->id, "owner", owner->name,
                   NULL);
    }
    return TRUE;
}

/* As this host sees it. */
static void add_cluster(Page *page, CroftHost *host)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);
    guint up = 0;

    for (guint i = 0; i < hosts->len; i++)
        up += ((const CroftClusterHost *)hosts->pdata[i])->is_up ? 1 : 0;
    begin_family(page, "cluster_hosts", "The hosts of the cluster.");
    add_sample(page, up, "state", "up", NULL);
    add_sample(page, hosts->len - up, "state", "down", NULL);
    begin_family(page, "cluster_quorum", "Whether this host reaches etcd, with its quorum.");
    add_sample(page, croft_cluster_check_quorum(host, NULL), NULL);
}

char *croft_metrics_of_host(CroftHost *host, GError **error)
{
    Page page = {g_string_new(NULL)};
    gboolean whole = add_host(&page, host, error) && add_events(&page, host, error) &&
                     add_owners(&page, host, error) && add_sandboxes(&page, host, error);

    if (croft_cluster_is_member(host))
        add_cluster(&page, host);
    return g_string_free(page.text, !whole);
}
