/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The verbs of croftctl. Each gets its operands, already counted, and prints its own result. */
#pragma once

#include "common/error.h"

/* Returns the exit status, which is ignored if @error is set. */
typedef int (*CroftctlVerbFunc)(char **operands, GError **error);

int croftctl_cluster_init(char **operands, GError **error);
int croftctl_cluster_join(char **operands, GError **error);
int croftctl_cluster_leave(char **operands, GError **error);
int croftctl_cluster_token(char **operands, GError **error);
int croftctl_doctor(char **operands, GError **error);
int croftctl_drain(char **operands, GError **error);
int croftctl_gc(char **operands, GError **error);
int croftctl_host_forget(char **operands, GError **error);
int croftctl_host_list(char **operands, GError **error);
int croftctl_image_build(char **operands, GError **error);
int croftctl_image_import(char **operands, GError **error);
int croftctl_image_list(char **operands, GError **error);
int croftctl_image_rm(char **operands, GError **error);
int croftctl_key_create(char **operands, GError **error);
int croftctl_key_list(char **operands, GError **error);
int croftctl_key_revoke(char **operands, GError **error);
int croftctl_owner_add(char **operands, GError **error);
int croftctl_owner_list(char **operands, GError **error);
int croftctl_owner_quota(char **operands, GError **error);
int croftctl_pool(char **operands, GError **error);
int croftctl_status(char **operands, GError **error);

extern const GOptionEntry croftctl_drain_flags[], croftctl_key_create_flags[],
    croftctl_key_list_flags[], croftctl_quota_flags[];

extern const GOptionEntry croftctl_cluster_init_flags[], croftctl_cluster_join_flags[],
    croftctl_cluster_leave_flags[], croftctl_cluster_token_flags[], croftctl_host_forget_flags[];

/* Shared by two verbs each. @pools is aa{sv}. */
void croftctl_pools_print(GVariant *pools);
CROFT_MUST_USE gboolean croftctl_image_add(const char *name, int archive, GError **error);

extern const GOptionEntry croftctl_image_build_flags[], croftctl_image_import_flags[],
    croftctl_image_rm_flags[];
