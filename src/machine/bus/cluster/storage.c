/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/part.h"
#include "machine/node/fetch.h"

static const CroftRemoteOperation operations[] = {
    {CROFT_FETCH_OPERATION, croft_fetch_serve},
    {NULL},
};

const CroftClusterPart croft_storage_part = {.operations = operations};
