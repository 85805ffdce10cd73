/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a path starts on a guest's disk, by the rule that the agent follows while it runs. */
#pragma once

#include "job/filesystem.h"

/* Makes @path absolute. @user is a name or a number, or empty for the image's own. */
char *croft_folder_locate(CroftFilesystem *filesystem, const char *user, const char *path,
                          GError **error);
