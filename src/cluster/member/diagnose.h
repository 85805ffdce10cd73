/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What "croftctl doctor" says of the membership, etcd and the certificates. */
#pragma once

#include "cluster/daemon.h"

/* Returns a floating aa{sv}. */
GVariant *croft_cluster_diagnose(CroftDaemon *daemon, GError **error);
