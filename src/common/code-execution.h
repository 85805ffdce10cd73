/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gathers a cell's messages into one answer. */
#pragma once

#include "common/code-reader.h"

typedef struct {
    GByteArray *streams[2];
    GPtrArray *results;
} CroftExecution;

void croft_execution_clear(CroftExecution *execution);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftExecution, croft_execution_clear)

/* At CROFT_CODE_END this returns the API's Execution, floating. Until then it returns NULL. */
GVariant *croft_execution_add(CroftExecution *execution, CroftCodeType type, GVariant *value);
