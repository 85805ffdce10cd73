/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/metadata.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "agent/base/io.h"

#define PREFIX "user.e2b."
/* What ext4 has room for. More is not described, since an entry must fit in a worker's packet. */
#define DESCRIBED_BYTES_MAX 4096

bool metadata_write(int fd, const char *lines, const char *path, Failure *failure)
{
    CROFT_AUTO_BUFFER(copy);
    CROFT_AUTO_BUFFER(name);
    char *rest = lines != NULL ? text_join(&copy, lines, NULL) : NULL;

    for (char *value; (value = strsep(&rest, "\n")) != NULL;) {
        const char *key = strsep(&value, "=");

        if (value == NULL ||
            fsetxattr(fd, text_join(&name, PREFIX, key, NULL), value, strlen(value), 0) == 0)
            continue;
        if (errno == EOPNOTSUPP)
            return fail(failure, "invalid_request",
                        "The filesystem of \"%.512s\" keeps no metadata: write it elsewhere", path);
        return fail_errno(failure, "set the metadata of", path);
    }
    return true;
}

void metadata_describe(const char *path, CroftBuffer *fields)
{
    char names[2 * DESCRIBED_BYTES_MAX], value[DESCRIBED_BYTES_MAX + 1];
    ssize_t size = listxattr(path, names, sizeof names);
    size_t end = fields->size + 2 * DESCRIBED_BYTES_MAX;
    CROFT_AUTO_BUFFER(pair);

    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        ssize_t length =
            text_starts_with(name, PREFIX) ? getxattr(path, name, value, DESCRIBED_BYTES_MAX) : -1;

        if (length < 0 || fields->size + strlen(name) + length > end)
            continue;
        value[length] = '\0';
        croft_buffer_add_field(fields, "metadata",
                               text_join(&pair, name + strlen(PREFIX), "=", value, NULL));
    }
}
