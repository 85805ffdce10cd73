/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Encrypts values for etcd, which then can neither read nor forge them. */
#pragma once

#include "common/error.h"

/*
 * A floating a{sv} that holds the a{sv} @value. It opens only with the cluster's @secret, and only
 * under that @key, so one value cannot be put in another's place.
 */
GVariant *croft_seal(const char *secret, const char *key, GVariant *value);

/* The result is not floating. */
GVariant *croft_unseal(const char *secret, const char *key, GVariant *sealed, GError **error);
