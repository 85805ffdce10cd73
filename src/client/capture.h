/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A command's output, kept in memory so that it can be given with the result as one object. */
#pragma once

#include "common/error.h"

typedef struct CroftCapture CroftCapture;

CroftCapture *croft_capture_new(void);
void croft_capture_free(CroftCapture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftCapture, croft_capture_free)

void croft_capture_add(CroftCapture *capture, gboolean is_stderr, const void *bytes, gsize size);

/* A floating a{sv} with the fields that POST exec answers with. */
GVariant *croft_capture_describe(const CroftCapture *capture, GVariant *result);
