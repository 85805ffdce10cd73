/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Machines that are started before anyone asks. A pool belongs to one source and size. It keeps
 * ready machines, which are warmed clones, and blank ones, which wait for a fork or a resume.
 */
#pragma once

#include "machine/node/machine.h"

typedef struct CroftPools CroftPools;
typedef struct CroftPool CroftPool;

typedef struct {
    const char *label;     /* for the administrator */
    const char *disk_id;   /* an image, or a sealed disk */
    const char *memory_id; /* NULL, or a snapshot's memory, which is then the template */
    CroftSize size;
} CroftPoolSource;

CroftPools *croft_pools_new(CroftHost *host);

/* Begins to refill, starting with the default image's pool. */
void croft_pools_start(CroftPools *pools);

/* Waits until no machine is being made for a pool. */
void croft_pools_await_refill(CroftPools *pools);
/* Stops refilling, and discards all that was waiting. */
void croft_pools_stop(CroftPools *pools);
void croft_pools_free(CroftPools *pools);

/* Delays refills for a moment, because a guest is about to be busy. */
void croft_pools_delay_refills(CroftPools *pools);
/* Looks at the images again. */
void croft_pools_review(CroftPools *pools);

/* Ends the pools of that source or, for NULL, every pool. */
void croft_pools_retire(CroftPools *pools, const char *disk_id);

/* The same for one source, whose templates are deleted too. */
void croft_pools_forget(CroftPools *pools, const char *disk_id);

/* Lets the pools that failed try again. */
void croft_pools_retire_failed(CroftPools *pools);

/* That, and ends the pools that are not in use just now. */
void croft_pools_trim(CroftPools *pools);

/* aa{sv}, as Status describes it. */
GVariant *croft_pools_describe(CroftPools *pools);

/* Calls @func, which must not use the pools, for each that has a ready machine. */
void croft_pools_list_warm(CroftPools *pools, void (*func)(const CroftPoolSource *, gpointer),
                           gpointer data);

/* Quick. While the pool is held, the source's items stay in the store. */
CroftPool *croft_pools_get(CroftPools *pools, const CroftPoolSource *source, GError **error);
CroftPool *croft_pools_get_default(CroftPools *pools, GError **error);
void croft_pool_unref(CroftPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPool, croft_pool_unref)

/*
 * A paused machine from the source. Where the fast path cannot be had it is one that has yet to
 * boot.
 */
CroftPendingMachine *croft_pool_take(CroftPool *pool, GError **error);

/* A new clone, or the reason why there can be none. */
CroftPendingMachine *croft_pool_try_clone(CroftPool *pool, GError **error);

/*
 * A blank machine on that memory, which may be NULL, with an empty disk over that parent; or NULL.
 * With @again, one is made ready for the next time even if the memory is no template.
 */
CroftPendingMachine *croft_pools_take_blank(CroftPools *pools, const CroftSize *size,
                                            const char *base_id, const char *parent_id,
                                            gboolean again);
