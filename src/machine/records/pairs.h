/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The labels and the variables of a sandbox or a snapshot, each an a{ss}. */
#pragma once

#include "machine/base/host.h"

#define CROFT_LABELS "label"
#define CROFT_VARIABLES "variable"
#define CROFT_MAKER "maker"

/* The result is not floating. */
GVariant *croft_pairs_get(CroftHost *host, const char *subject, const char *kind, GError **error);

/* These belong in a transaction. The first two keep pairs of other names; @pairs may be NULL. */
CROFT_MUST_USE gboolean croft_pairs_add(CroftHost *host, const char *subject, const char *kind,
                                        GVariant *pairs, GError **error);
CROFT_MUST_USE gboolean croft_pairs_copy(CroftHost *host, const char *from, const char *to,
                                         const char *kind, GError **error);
CROFT_MUST_USE gboolean croft_pairs_clear(CroftHost *host, const char *subject, const char *kind,
                                          GError **error);

CROFT_MUST_USE gboolean croft_pairs_remove(CroftHost *host, const char *subject, const char *kind,
                                           const char *name, GError **error);
CROFT_MUST_USE gboolean croft_pairs_remove_prefixed(CroftHost *host, const char *subject,
                                                    const char *kind, const char *prefix,
                                                    GError **error);

/* Marks a sandbox or a snapshot, unless it is gone, as made by @maker: see CroftOwner. */
CROFT_MUST_USE gboolean croft_pairs_add_maker(CroftHost *host, const char *subject,
                                              const char *maker, GError **error);
gboolean croft_pairs_have_maker(CroftHost *host, const char *subject, const char *maker);
