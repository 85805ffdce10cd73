/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The verbs of croftctl. Each gets its operands, already counted, and prints its own result. */
#pragma once

#include "common/error.h"

/* Returns the exit status, which is ignored if @error is set. */
typedef int (*CroftctlVerbFunc)(char **operands, GError **error);

int croftctl_doctor(char **operands, GError **error);
int croftctl_gc(char **operands, GError **error);
int croftctl_image_build(char **operands, GError **error);
int croftctl_image_import(char **operands, GError **error);
int croftctl_image_list(char **operands, GError **error);
int croftctl_image_rm(char **operands, GError **error);
int croftctl_pool(char **operands, GError **error);
int croftctl_status(char **operands, GError **error);

/* Shared by two verbs each. @pools is aa{sv}. */
void croftctl_pools_print(GVariant *pools);
CROFT_MUST_USE gboolean croftctl_image_add(const char *name, int archive, GError **error);
