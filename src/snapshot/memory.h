/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Memory items: folders that croft-machined fills. */
#pragma once

#include "snapshot/store.h"

/* @parent is an id or "". */
CroftItem *croft_memory_create(CroftStore *store, const char *holder, const char *parent,
                               GError **error);

/* The names of its files, sorted. */
GStrv croft_memory_list(const CroftItem *memory, GError **error);

CROFT_MUST_USE gboolean croft_memory_seal_files(const CroftItem *memory, GError **error);

/* @memory is locked and unsealed. It is out of date afterwards. */
CROFT_MUST_USE gboolean croft_memory_seal(const CroftItem *memory, GVariant *properties,
                                          GError **error);
