/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names that a shell completes. They come from lists, and listing wakes no sandbox. */
#pragma once

#include "common/completion.h"

void croft_names_offer(CroftCompletion *completion, const char *placeholder);
