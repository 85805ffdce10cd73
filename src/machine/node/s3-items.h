/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chains of the store's items in S3, as cluster/s3-record.h lists them. */
#pragma once

#include "machine/cluster/s3.h"
#include "machine/node/store.h"

/* Writes what this host has not written yet, for @subject to use. Returns an aa{sv}. */
GVariant *croft_s3_write_chain(const CroftS3 *s3, const char *subject, CroftStoreItem *item,
                               GError **error);

/* For a chain that no record in the store will name. Its ancestors stay for the next try. */
void croft_s3_abandon_chain(CroftHost *host, const char *subject, GVariant *chain);

/* Reads what this host lacks of a chain that the host @source wrote. */
CroftStoreItem *croft_s3_read_chain(const CroftS3 *s3, const char *source, GVariant *chain,
                                    GError **error);
