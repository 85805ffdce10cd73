/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Messages that catalog/croft.catalog explains, for "journalctl -x". An id never changes. */
#pragma once

#include <glib.h>

#define CROFT_NOTICE_SANDBOX_FAILED "044a32cc21694f82b6ba62a121ea3590"
#define CROFT_NOTICE_MEMORY_NOT_RESTORED "8a1e206ae6914c9abfa1c72cfcf15298"
#define CROFT_NOTICE_NO_FAST_PATH "cd05dd5f6928403ea9f3fa887b385e34"
#define CROFT_NOTICE_POOL_NOT_REFILLED "c937ae5b965046feb57987bf98ad88b2"
#define CROFT_NOTICE_QEMU_STUCK "8b685d558e1f4070aabd1e2ce9612a69"
#define CROFT_NOTICE_NO_SHARES "c9ea78c7cddc44b785b6055ae14ef79d"
#define CROFT_NOTICE_MEMORY_SHORT "b57173afb0794675a857b102429a8667"
#define CROFT_NOTICE_MEMORY_NOT_FREED "5d5cacc4ba1e4cc0bae94875b93c8da7"
#define CROFT_NOTICE_DRAINED "57435f006eb0467d8b31255694e11da5"
#define CROFT_NOTICE_KEY_MADE "042689a7f34e4424b255a72f2d34443c"
#define CROFT_NOTICE_SECRET_USED "2480bf921e054ad5988e1cc9af7e8eee"
#define CROFT_NOTICE_RULES_RESTORED "b60d4e74c22948d7a725b5347ba91dd9"
#define CROFT_NOTICE_NETWORK_DOWN "3016254196c44f02a6eb33e85001b5e1"
#define CROFT_NOTICE_INTERNAL_ERROR "9ad7d65db626465d8690f10a8486b5d1"

/* As g_message() and g_warning(). */
#define croft_notice(id, ...) croft_notice_at(G_LOG_LEVEL_MESSAGE, id, __VA_ARGS__)
#define croft_warning(id, ...) croft_notice_at(G_LOG_LEVEL_WARNING, id, __VA_ARGS__)

#define croft_notice_at(level, id, ...)                                                            \
    g_log_structured(G_LOG_DOMAIN, level, "MESSAGE_ID", id, "MESSAGE", __VA_ARGS__)
