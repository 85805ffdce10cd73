/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each is in a file named after it, or after its subject. */
#pragma once

#include "croft/cli.h"

gboolean croft_verb_run(CroftCli *cli, GError **error);
gboolean croft_verb_new(CroftCli *cli, GError **error);
gboolean croft_verb_list(CroftCli *cli, GError **error);
gboolean croft_verb_show(CroftCli *cli, GError **error);
gboolean croft_verb_logs(CroftCli *cli, GError **error);
gboolean croft_verb_history(CroftCli *cli, GError **error);
gboolean croft_verb_rm(CroftCli *cli, GError **error);
gboolean croft_verb_exec(CroftCli *cli, GError **error);
gboolean croft_verb_cp(CroftCli *cli, GError **error);
gboolean croft_verb_suspend(CroftCli *cli, GError **error);
gboolean croft_verb_stop(CroftCli *cli, GError **error);
gboolean croft_verb_resume(CroftCli *cli, GError **error);
gboolean croft_verb_reboot(CroftCli *cli, GError **error);
gboolean croft_verb_idle(CroftCli *cli, GError **error);
gboolean croft_verb_ttl(CroftCli *cli, GError **error);
gboolean croft_verb_fork(CroftCli *cli, GError **error);
gboolean croft_verb_rollback(CroftCli *cli, GError **error);
gboolean croft_verb_networks(CroftCli *cli, GError **error);
gboolean croft_verb_egress(CroftCli *cli, GError **error);
gboolean croft_verb_events(CroftCli *cli, GError **error);
gboolean croft_verb_limits(CroftCli *cli, GError **error);
gboolean croft_verb_usage(CroftCli *cli, GError **error);
gboolean croft_verb_metrics(CroftCli *cli, GError **error);
gboolean croft_verb_host(CroftCli *cli, GError **error);
gboolean croft_verb_unhost(CroftCli *cli, GError **error);
gboolean croft_verb_ssh(CroftCli *cli, GError **error);
gboolean croft_verb_ssh_config(CroftCli *cli, GError **error);
gboolean croft_verb_ssh_proxy(CroftCli *cli, GError **error);
gboolean croft_verb_ssh_host_key(CroftCli *cli, GError **error);
gboolean croft_verb_forward(CroftCli *cli, GError **error);
gboolean croft_verb_env_set(CroftCli *cli, GError **error);
gboolean croft_verb_env_list(CroftCli *cli, GError **error);
gboolean croft_verb_env_rm(CroftCli *cli, GError **error);
gboolean croft_verb_secret_add(CroftCli *cli, GError **error);
gboolean croft_verb_secret_list(CroftCli *cli, GError **error);
gboolean croft_verb_secret_rm(CroftCli *cli, GError **error);
gboolean croft_verb_secret_grant(CroftCli *cli, GError **error);
gboolean croft_verb_secret_revoke(CroftCli *cli, GError **error);
gboolean croft_verb_key_create(CroftCli *cli, GError **error);
gboolean croft_verb_key_list(CroftCli *cli, GError **error);
gboolean croft_verb_key_revoke(CroftCli *cli, GError **error);
gboolean croft_verb_login(CroftCli *cli, GError **error);
gboolean croft_verb_logout(CroftCli *cli, GError **error);
gboolean croft_verb_profile_list(CroftCli *cli, GError **error);
gboolean croft_verb_profile_use(CroftCli *cli, GError **error);
gboolean croft_verb_whoami(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_save(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_list(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_rm(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_export(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_import(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_share(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_unshare(CroftCli *cli, GError **error);
gboolean croft_verb_snapshot_accept(CroftCli *cli, GError **error);
gboolean croft_verb_prompt(CroftCli *cli, GError **error);
gboolean croft_verb_desktop(CroftCli *cli, GError **error);
gboolean croft_verb_mcp(CroftCli *cli, GError **error);
