/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <unistd.h>

#include "common/notice.h"
#include "common/vardict.h"
#include "machine/base/operation.h"
#include "machine/node/pool/pool-limits.h"
#include "machine/node/pool/pool-private.h"
#include "machine/node/pool/template.h"
#include "machine/node/saved-memory.h"
#include "machine/node/start.h"
#include "machine/records/templates.h"

#define REFILL_DELAY (300 * G_TIME_SPAN_MILLISECOND)
#define DELAY_PROCESSORS_MAX 4
#define RETRY_AFTER_FAILURE (10 * G_TIME_SPAN_MINUTE)
#define IN_USE_FOR (1 * G_TIME_SPAN_MINUTE)
#define BLANKS_FOR_A_REFILLER 4

/* Only on a small host would a refill take the processor from a new sandbox's first command. */
static void delay_refills_locked(CroftPools *pools)
{
    if (g_get_num_processors() <= DELAY_PROCESSORS_MAX)
        pools->refill_at = g_get_monotonic_time() + REFILL_DELAY;
    g_cond_signal(&pools->changed);
}

void croft_pools_delay_refills(CroftPools *pools)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    delay_refills_locked(pools);
}

static void pool_clear(gpointer data)
{
    CroftPool *pool = data;

    g_free(pool->label);
    g_free(pool->memory_id);
    g_free(pool->failure);
    g_clear_pointer(&pool->source, croft_item_unref);
    croft_template_clear(&pool->template);
    g_mutex_clear(&pool->building);
}

CroftPool *croft_pool_ref(CroftPool *pool)
{
    return g_atomic_rc_box_acquire(pool);
}

void croft_pool_unref(CroftPool *pool)
{
    g_atomic_rc_box_release_full(pool, pool_clear);
}

CroftPools *croft_pools_new(CroftHost *host)
{
    CroftPools *pools = g_new0(CroftPools, 1);

    pools->host = host;
    pools->all = g_ptr_array_new_with_free_func((GDestroyNotify)croft_pool_unref);
    pools->review = TRUE;
    pools->limits = croft_pool_limits(&host->settings, g_get_num_processors(),
                                      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    g_cond_init(&pools->refilled);
    g_mutex_init(&pools->lock);
    g_cond_init(&pools->changed);
    return pools;
}

void croft_pools_free(CroftPools *pools)
{
    g_ptr_array_unref(pools->all);
    g_cond_clear(&pools->refilled);
    g_mutex_clear(&pools->lock);
    g_cond_clear(&pools->changed);
    g_free(pools);
}

void croft_pool_retire_locked(CroftPool *pool)
{
    CroftPools *pools = pool->pools;

    pool->retired = TRUE;
    for (int kind = 0; kind < CROFT_N_POOL_QUEUES; kind++)
        g_queue_clear_full(&pool->queues[kind].machines, (GDestroyNotify)croft_machine_discard);
    if (pools->default_pool == pool) {
        pools->default_pool = NULL;
        pools->review = TRUE;
    }
    g_cond_signal(&pools->changed);
    g_ptr_array_remove(pools->all, pool);
}

void croft_pools_retire(CroftPools *pools, const char *disk_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    for (guint i = pools->all->len; i-- > 0;) {
        CroftPool *pool = pools->all->pdata[i];
        if (disk_id == NULL || g_str_equal(pool->source->id, disk_id))
            croft_pool_retire_locked(pool);
    }
}

void croft_pools_forget(CroftPools *pools, const char *disk_id)
{
    croft_pools_retire(pools, disk_id);
    croft_template_forget(pools->host, disk_id);
}

void croft_pools_retire_failed(CroftPools *pools)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    for (guint i = pools->all->len; i-- > 0;) {
        if (((CroftPool *)pools->all->pdata[i])->failure != NULL)
            croft_pool_retire_locked(pools->all->pdata[i]);
    }
}

void croft_pools_trim(CroftPools *pools)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    for (guint i = pools->all->len; i-- > 0;) {
        CroftPool *pool = pools->all->pdata[i];
        gboolean in_use =
            !pool->blanks_only && g_get_monotonic_time() - pool->wanted_at < IN_USE_FOR;

        if (pool->failure != NULL || (pool != pools->default_pool && !in_use))
            croft_pool_retire_locked(pool);
        else if (pool->has_template)
            croft_template_note_use(pools->host, &pool->template);
    }
}

void croft_pools_review(CroftPools *pools)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    pools->review = TRUE;
    g_cond_signal(&pools->changed);
}

gint64 croft_pool_target(const CroftPool *pool, CroftPoolQueueKind kind)
{
    const CroftPoolQueue *queue = &pool->queues[kind];

    return MIN(queue->minimum + queue->extra, pool->pools->limits.max);
}

GVariant *croft_pools_describe(CroftPools *pools)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (guint i = 0; i < pools->all->len; i++) {
        CroftPool *pool = pools->all->pdata[i];
        const char *state = pool->has_template ? "ready" : "building";
        g_auto(GVariantDict) entry = G_VARIANT_DICT_INIT(NULL);

        g_variant_dict_insert(&entry, "image", "s", pool->label);
        g_variant_dict_insert(&entry, "size", "s", croft_size_name(&pool->template.size));
        g_variant_dict_insert(&entry, "state", "s", pool->failure != NULL ? "failed" : state);
        g_variant_dict_insert(&entry, "ready", "x",
                              (gint64)pool->queues[CROFT_POOL_READY].machines.length);
        g_variant_dict_insert(&entry, "blank", "x",
                              (gint64)pool->queues[CROFT_POOL_BLANK].machines.length);
        g_variant_dict_insert(&entry, "target", "x", croft_pool_target(pool, CROFT_POOL_READY));
        if (pool->failure != NULL)
            g_variant_dict_insert(&entry, "reason", "s", pool->failure);
        g_variant_builder_add_value(&list, g_variant_dict_end(&entry));
    }
    return g_variant_builder_end(&list);
}

void croft_pools_list_warm(CroftPools *pools, void (*func)(const CroftPoolSource *, gpointer),
                           gpointer data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    for (guint i = 0; i < pools->all->len; i++) {
        const CroftPool *pool = pools->all->pdata[i];

        if (pool->queues[CROFT_POOL_READY].machines.length > 0)
            func(&(CroftPoolSource){pool->label, pool->source->id, pool->memory_id,
                                    pool->template.size},
                 data);
    }
}

static gboolean has_size(const CroftPool *pool, const CroftSize *size)
{
    return memcmp(&pool->template.size, size, sizeof *size) == 0;
}

static CroftPool *find_locked(CroftPools *pools, const CroftPoolSource *source,
                              gboolean blanks_only)
{
    for (guint i = 0; i < pools->all->len; i++) {
        CroftPool *pool = pools->all->pdata[i];

        if (g_str_equal(pool->source->id, source->disk_id) && has_size(pool, &source->size) &&
            g_strcmp0(pool->memory_id, source->memory_id) == 0 && pool->blanks_only == blanks_only)
            return croft_pool_ref(pool);
    }
    return NULL;
}

static CroftPool *pool_new(CroftPools *pools, const CroftPoolSource *source, gboolean blanks_only,
                           GError **error)
{
    CroftHost *host = pools->host;
    g_autoptr(CroftPool) pool = g_atomic_rc_box_new0(CroftPool);

    g_mutex_init(&pool->building);
    pool->pools = pools;
    pool->label = g_strdup(source->label);
    pool->memory_id = g_strdup(source->memory_id);
    pool->blanks_only = blanks_only;
    pool->template.size = source->size;
    pool->wanted_at = g_get_monotonic_time();
    pool->queues[CROFT_POOL_READY].minimum = blanks_only ? 0 : pools->limits.size;
    pool->queues[CROFT_POOL_BLANK].minimum = MIN(pools->limits.size, 1);
    if ((pool->source = croft_store_get(host->store, source->disk_id, error)) == NULL ||
        (source->memory_id != NULL &&
         (pool->template.memory = croft_store_get(host->store, source->memory_id, error)) == NULL))
        return NULL;
    if (source->memory_id != NULL || blanks_only) {
        pool->template.disk = croft_item_ref(pool->source);
        pool->template.has_processes = pool->has_template = TRUE;
        if (!blanks_only && !croft_memory_fits_host(pool->template.memory)) {
            pool->failure = g_strdup(_("its memory was saved on another processor"));
            pool->retry_at = G_MAXINT64;
        }
    } else if (!host->settings.fast_path) {
        pool->failure = g_strdup(_("croft.conf has FastPath=no"));
        pool->retry_at = G_MAXINT64;
    }
    return g_steal_pointer(&pool);
}

static CroftPool *get(CroftPools *pools, const CroftPoolSource *source, gboolean blanks_only,
                      GError **error)
{
    g_mutex_lock(&pools->lock);
    CroftPool *known = find_locked(pools, source, blanks_only);
    g_mutex_unlock(&pools->lock);
    if (known != NULL)
        return known;

    g_autoptr(CroftPool) pool = pool_new(pools, source, blanks_only, error);
    if (pool == NULL)
        return NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);
    if ((known = find_locked(pools, source, blanks_only)) != NULL)
        return known;
    g_ptr_array_add(pools->all, croft_pool_ref(pool));
    delay_refills_locked(pools);
    return g_steal_pointer(&pool);
}

CroftPool *croft_pools_get(CroftPools *pools, const CroftPoolSource *source, GError **error)
{
    return get(pools, source, FALSE, error);
}

CroftPool *croft_pools_get_default(CroftPools *pools, GError **error)
{
    const CroftSettings *settings = &pools->host->settings;
    g_autoptr(GVariant) image =
        croft_store_find_image(pools->host->store, settings->default_image, error);

    if (image == NULL)
        return NULL;

    CroftPoolSource source = {settings->default_image, croft_vardict_text(image, "id"), NULL,
                              settings->default_size};
    source.size.disk = MAX(source.size.disk, croft_vardict_number(image, "size"));
    return croft_pools_get(pools, &source, error);
}

gboolean croft_pool_note_failure(CroftPool *pool, const GError *error)
{
    if (croft_error_is_transient(error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->pools->lock);
    if (pool->failure == NULL) {
        croft_notice(CROFT_NOTICE_NO_FAST_PATH, "Sandboxes from %s will boot from disk: %s",
                     pool->label, error->message);
        pool->failure = g_utf8_make_valid(error->message, -1);
        /* An old template may be damaged, or from another QEMU: a new one is tried at once. */
        pool->retry_at =
            pool->template.was_stored ? 0 : g_get_monotonic_time() + RETRY_AFTER_FAILURE;
        if (pool->has_template && pool->memory_id == NULL && !pool->blanks_only)
            croft_template_forget(pool->pools->host, pool->source->id);
    }
    return TRUE;
}

static gboolean check_usable(CroftPool *pool, gboolean *has_template, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->pools->lock);

    *has_template = pool->has_template;
    return pool->failure == NULL || croft_fail(error, CROFT_ERROR_INTERNAL, "%s", pool->failure);
}

/* Holds the templates to TemplateSpace, but for the default image's. */
static void drop_excess_templates(CroftPools *pools)
{
    g_auto(GStrv) sources = croft_records_list_excess_templates(
        pools->host, pools->host->settings.template_space, NULL);

    for (char **id = sources; id != NULL && *id != NULL; id++) {
        g_mutex_lock(&pools->lock);
        gboolean is_default =
            pools->default_pool != NULL && g_str_equal(pools->default_pool->source->id, *id);
        g_mutex_unlock(&pools->lock);
        if (!is_default)
            croft_pools_forget(pools, *id);
    }
}

static gboolean obtain_template(CroftPool *pool, GError **error)
{
    CroftHost *host = pool->pools->host;
    CroftTemplate template = {pool->template.size};
    g_autoptr(GError) failure = NULL;
    gboolean has_template;

    if (!check_usable(pool, &has_template, error))
        return FALSE;
    if (has_template)
        return TRUE;
    if (!croft_template_obtain(host, pool->source, &template, &failure)) {
        croft_pool_note_failure(pool, failure);
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    croft_template_note_use(host, &template);
    drop_excess_templates(pool->pools);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->pools->lock);
    pool->template = template;
    pool->has_template = TRUE;
    g_cond_signal(&pool->pools->changed);
    return TRUE;
}

gboolean croft_pool_obtain_template(CroftPool *pool, GError **error)
{
    gint64 since = g_get_monotonic_time();

    /* A snapshot's boot can take minutes, and a mutex cannot be interrupted. */
    for (GTimeSpan pause = 100; !g_mutex_trylock(&pool->building);) {
        if (!croft_operation_may_wait(since, error))
            return FALSE;
        g_usleep(pause = MIN(2 * pause, CROFT_INTERRUPT_POLL));
    }

    gboolean obtained = obtain_template(pool, error);
    g_mutex_unlock(&pool->building);
    return obtained;
}

static void note_demand_locked(CroftPool *pool)
{
    pool->wanted_at = g_get_monotonic_time();
    delay_refills_locked(pool->pools);
}

static CroftPendingMachine *take_locked(CroftPool *pool, CroftPoolQueueKind kind,
                                        gboolean count_miss)
{
    CroftPoolQueue *queue = &pool->queues[kind];
    const CroftPoolLimits *limits = &pool->pools->limits;
    gint64 most = kind == CROFT_POOL_BLANK ? BLANKS_FOR_A_REFILLER * limits->refills : limits->max;

    note_demand_locked(pool);
    for (CroftMachine *machine; (machine = g_queue_pop_head(&queue->machines)) != NULL;) {
        if (croft_machine_is_alive(machine))
            return machine;
        croft_machine_discard(machine);
    }
    /* Before there is a template, no number of machines would have helped. */
    if (count_miss && pool->has_template) {
        queue->extra += queue->minimum + queue->extra < most;
        queue->changed_at = pool->wanted_at;
    }
    return NULL;
}

static CroftPendingMachine *take(CroftPool *pool, CroftPoolQueueKind kind, gboolean count_miss)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->pools->lock);

    return take_locked(pool, kind, count_miss);
}

CroftPendingMachine *croft_pool_try_clone(CroftPool *pool, GError **error)
{
    if (!croft_pool_obtain_template(pool, error))
        return NULL;
    return croft_template_clone(pool->pools->host, &pool->template, error);
}

static CroftPendingMachine *take_clone(CroftPool *pool, GError **error)
{
    g_autoptr(CroftPendingMachine) machine = take(pool, CROFT_POOL_READY, TRUE);

    if (machine != NULL)
        return g_steal_pointer(&machine);
    machine = take(pool, CROFT_POOL_BLANK, FALSE);
    if (machine != NULL && croft_memory_load(pool->template.memory, machine, NULL))
        return g_steal_pointer(&machine);

    return croft_pool_try_clone(pool, error);
}

CroftPendingMachine *croft_pool_take(CroftPool *pool, GError **error)
{
    CroftHost *host = pool->pools->host;
    g_autoptr(GError) failure = NULL;
    CroftMachine *clone = take_clone(pool, &failure);

    /* One QEMU that died is no reason to give the template up. */
    if (clone == NULL && !croft_error_is_transient(failure)) {
        g_clear_error(&failure);
        clone = croft_pool_try_clone(pool, &failure);
    }

    if (clone != NULL)
        return clone;
    if (!croft_pool_note_failure(pool, failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }

    const CroftSize size = pool->template.size;
    g_autoptr(CroftStoreItem) disk =
        croft_store_create_disk(host->store, pool->source->id, size.disk, error);
    return disk != NULL ? croft_machine_start_boot(host, &size, disk, error) : NULL;
}

static gboolean has_blanks_for(const CroftPool *pool, const CroftSize *size, const char *base_id,
                               const char *parent_id)
{
    const CroftTemplate *template = &pool->template;

    return pool->has_template && has_size(pool, size) &&
           g_str_equal(template->disk->id, parent_id) &&
           g_strcmp0(template->memory != NULL ? template->memory->id : NULL, base_id) == 0;
}

CroftPendingMachine *croft_pools_take_blank(CroftPools *pools, const CroftSize *size,
                                            const char *base_id, const char *parent_id,
                                            gboolean again)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    for (guint i = 0; i < pools->all->len; i++) {
        if (has_blanks_for(pools->all->pdata[i], size, base_id, parent_id))
            return take_locked(pools->all->pdata[i], CROFT_POOL_BLANK, TRUE);
    }
    g_clear_pointer(&locker, g_mutex_locker_free);

    CroftPoolSource source = {"(forks)", parent_id, base_id, *size};
    CroftPool *pool = again ? get(pools, &source, TRUE, NULL) : NULL;
    if (pool != NULL)
        croft_pool_unref(pool);
    return NULL;
}
