/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Secrets' values, which croft-proxyd keeps by their ids. */
#pragma once

#include "machine/base/host.h"
#include "machine/base/queue.h"

/* Hold it from storing a value until its secret is recorded, and to erase values. */
CroftLock *croft_secret_values_lock(CroftHost *host);

/* @fields are StoreSecret's options. A floating one is consumed. */
CROFT_MUST_USE gboolean croft_secret_value_store(CroftHost *host, const char *id, GVariant *fields,
                                                 GError **error);

/* An a{sv} with its prefix and value. */
GVariant *croft_secret_value_read(CroftHost *host, const char *id, GError **error);

/* Erases those that no recorded secret has. */
CROFT_MUST_USE gboolean croft_secret_values_prune(CroftHost *host, GError **error);
