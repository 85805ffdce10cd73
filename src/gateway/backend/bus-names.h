/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where croft-machined is on the system bus. */
#pragma once

#define CROFT_MACHINED_NAME "org.croft.Machine1"
#define CROFT_FLEET_INTERFACE CROFT_MACHINED_NAME ".Fleet"
#define CROFT_MANAGER_PATH "/org/croft/Machine1"
