/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the files in CROFT_CLUSTER_DIR. Each @file is a name below it. */
#pragma once

#include "cluster/membership.h"

char *croft_cluster_file_read(const char *file, GError **error);
gboolean croft_cluster_file_exists(const char *file);
/* Whole or not at all, and durably. */
CROFT_MUST_USE gboolean croft_cluster_file_write(const char *file, const char *text,
                                                 GError **error);
CROFT_MUST_USE gboolean croft_cluster_file_rename(const char *file, const char *to, GError **error);
CROFT_MUST_USE gboolean croft_cluster_file_remove(const char *file, GError **error);

CROFT_MUST_USE gboolean croft_cluster_files_save(const CroftMembership *membership, GError **error);

/* Makes this host a new certificate if it has none, or if that is near its end. */
CROFT_MUST_USE gboolean croft_cluster_files_renew(const CroftMembership *membership,
                                                  gboolean *is_renewed, GError **error);

/* It outlasts a join that failed, so that the same token serves the next attempt. */
char *croft_cluster_files_obtain_id(GError **error);
CROFT_MUST_USE gboolean croft_cluster_files_remove_id(GError **error);

/* The keys and certificates. */
CROFT_MUST_USE gboolean croft_cluster_files_remove_keys(GError **error);
