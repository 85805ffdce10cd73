/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A template is a booted guest, frozen: sealed memory without a parent, and the disk that it had.
 */
#pragma once

#include "machine/node/machine.h"

typedef struct {
    CroftSize size;
    CroftStoreItem *disk;
    CroftStoreItem *memory;
    /* A snapshot's guest has its owner's processes, which must not run before it is claimed. */
    gboolean has_processes;
    gboolean was_stored; /* rather than made just now */
} CroftTemplate;

void croft_template_clear(CroftTemplate *template);

/*
 * Fills in the template of @source, an image or a sealed disk, at the size that @template has. If
 * there is none, or it has an older agent or interpreter, @source is booted.
 */
CROFT_MUST_USE gboolean croft_template_obtain(CroftHost *host, CroftStoreItem *source,
                                              CroftTemplate *template, GError **error);

/* Drops the records of the templates of that item. Machines made from them are unharmed. */
void croft_template_forget(CroftHost *host, const char *source_id);

void croft_template_note_use(CroftHost *host, const CroftTemplate *template);

/* Forgets those that have long been unused, or whose source is no image or snapshot any more. */
CROFT_MUST_USE gboolean croft_template_collect(CroftHost *host, GError **error);

/* A machine that waits for any state that was saved over this template. */
CroftPendingMachine *croft_template_start_blank(CroftHost *host, const CroftTemplate *template,
                                                GError **error);

/* A paused clone. */
CroftPendingMachine *croft_template_clone(CroftHost *host, const CroftTemplate *template,
                                          GError **error);

/* Does for a paused clone all that need not wait for an owner, and pauses it again. */
CROFT_MUST_USE gboolean croft_template_warm(const CroftTemplate *template, CroftMachine *clone,
                                            GError **error);
