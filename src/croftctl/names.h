/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names that a shell completes. */
#pragma once

#include "common/completion.h"

void croftctl_names_offer(CroftCompletion *completion, const char *placeholder);
