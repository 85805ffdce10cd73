/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/base/paths.h"

#include "agent/base/io.h"

static const char *test_root;

void agent_set_test_root(const char *root)
{
    test_root = root;
}

bool agent_is_in_guest(void)
{
    return test_root == NULL;
}

const char *agent_path(const char *path)
{
    static CroftBuffer joined;

    return test_root == NULL ? path : text_join(&joined, test_root, path, NULL);
}
