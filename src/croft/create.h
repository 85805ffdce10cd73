/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Making a sandbox, for new and run. */
#pragma once

#include "croft/cli.h"

/* Ends @fields. If the image must be pulled first, a terminal shows how far that is. */
GVariant *croft_create_sandbox(const CroftCli *cli, GVariantDict *fields, GError **error);
