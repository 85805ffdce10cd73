/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/samples.h"

#include "api/limits.h"
#include "common/names.h"
#include "common/vardict.h"
#include "machine/admin/metrics.h"
#include "machine/records/selection.h"
#include "machine/sandbox/describe.h"

/* Measuring a disk may take a call to the store. */
#define DISK_INTERVAL G_TIME_SPAN_MINUTE

typedef struct {
    gint64 time;
    CroftSize size;
    double cpu_percent;
    gint64 memory_used, disk_used;
} Sample;

/* Only the sampling thread changes one, and only @samples is read by others. */
typedef struct {
    GArray *samples;
    Sample last; /* also the first of a machine, which has no processor use yet and is not listed */
    char machine[CROFT_ID_LENGTH + 1];
    double cpu_seconds;
    gint64 disk_measured_at;
} Series;

static struct {
    GMutex lock;
    GHashTable *by_sandbox;
    GThread *thread;
    GAsyncQueue *stop;
} sampler;

static void series_free(gpointer series)
{
    g_array_unref(((Series *)series)->samples);
    g_free(series);
}

static Series *get_or_add(const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler.lock);
    Series *series = g_hash_table_lookup(sampler.by_sandbox, id);

    if (series == NULL) {
        series = g_new0(Series, 1);
        series->samples = g_array_new(FALSE, FALSE, sizeof(Sample));
        g_hash_table_insert(sampler.by_sandbox, g_strdup(id), series);
    }
    return series;
}

static void take_sample(CroftHost *host, const CroftSandboxSummary *summary)
{
    Series *series = get_or_add(summary->id);
    CroftMachineLoad load = croft_metrics_measure(host, summary->machine);
    gboolean is_same_machine = g_strcmp0(series->machine, summary->machine) == 0;
    Sample sample = series->last;

    if (load.memory == 0)
        return;
    sample.time = g_get_real_time();
    sample.memory_used = load.memory;
    if (!is_same_machine || sample.time - series->disk_measured_at >= DISK_INTERVAL) {
        g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(host, summary->id, NULL);

        if (sandbox == NULL)
            return;
        sample.size = sandbox->size;
        sample.disk_used = croft_sandbox_measure_disk(sandbox);
        series->disk_measured_at = sample.time;
    }
    if (is_same_machine && sample.time > series->last.time) {
        double percent = 100 * (load.cpu_seconds - series->cpu_seconds) * G_USEC_PER_SEC /
                         (double)((sample.time - series->last.time) * sample.size.cpus);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler.lock);

        sample.cpu_percent = CLAMP(percent, 0.0, 100.0);
        g_array_append_val(series->samples, sample);
    }
    series->last = sample;
    series->cpu_seconds = load.cpu_seconds;
    g_strlcpy(series->machine, summary->machine, sizeof series->machine);
}

static gboolean drop_old(gpointer id, gpointer value, gpointer oldest)
{
    Series *series = value;
    guint old = 0;

    while (old < series->samples->len &&
           g_array_index(series->samples, Sample, old).time < *(gint64 *)oldest)
        old++;
    if (old > 0)
        g_array_remove_range(series->samples, 0, old);
    return series->last.time < *(gint64 *)oldest;
}

static gpointer run(gpointer host)
{
    while (g_async_queue_timeout_pop(sampler.stop, CROFT_SAMPLE_INTERVAL) == NULL) {
        g_autoptr(GPtrArray) running = croft_records_select(host, CROFT_SELECT_RUNNING, NULL);
        gint64 oldest = g_get_real_time() - CROFT_SAMPLE_AGE_MAX;

        for (guint i = 0; running != NULL && i < running->len; i++)
            take_sample(host, running->pdata[i]);

        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler.lock);
        g_hash_table_foreach_remove(sampler.by_sandbox, drop_old, &oldest);
    }
    return NULL;
}

void croft_samples_start(CroftHost *host)
{
    sampler.by_sandbox = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, series_free);
    sampler.stop = g_async_queue_new();
    sampler.thread = g_thread_new("samples", run, host);
}

void croft_samples_stop(void)
{
    g_async_queue_push(sampler.stop, &sampler);
    g_thread_join(sampler.thread);
    g_async_queue_unref(sampler.stop);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler.lock);
    g_clear_pointer(&sampler.by_sandbox, g_hash_table_unref);
}

static GVariant *describe(const Sample *sample)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_time(&fields, "time", sample->time);
    croft_vardict_add_number(&fields, "cpus", sample->size.cpus);
    croft_vardict_add_real(&fields, "cpuPercent", sample->cpu_percent);
    croft_vardict_add_number(&fields, "memory", sample->size.memory);
    croft_vardict_add_number(&fields, "memoryUsed", sample->memory_used);
    croft_vardict_add_number(&fields, "disk", sample->size.disk);
    croft_vardict_add_number(&fields, "diskUsed", sample->disk_used);
    return g_variant_builder_end(&fields);
}

GVariant *croft_samples_of_sandbox(const char *id)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler.lock);
    const Series *series =
        sampler.by_sandbox != NULL ? g_hash_table_lookup(sampler.by_sandbox, id) : NULL;

    for (guint i = 0; series != NULL && i < series->samples->len; i++)
        g_variant_builder_add_value(&list, describe(&g_array_index(series->samples, Sample, i)));
    return g_variant_builder_end(&list);
}
