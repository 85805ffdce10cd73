/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/disk.h"

#include <fcntl.h>
#include <stdlib.h>

#include "agent/base/io.h"

#define TEXT_MAX 4096
#define SECTOR_BYTES 512
#define SECTORS_READ_COLUMN 2
#define SECTORS_WRITTEN_COLUMN 6

bool disk_read_traffic(DiskTraffic *traffic)
{
    CROFT_AUTO_BUFFER(statistics);
    int64_t columns[SECTORS_WRITTEN_COLUMN + 1];

    if (!io_read_file(AT_FDCWD, "/sys/block/vda/stat", &statistics, TEXT_MAX))
        return false;
    char *rest = croft_buffer_text(&statistics);
    for (size_t i = 0; i < CROFT_COUNT(columns); i++)
        columns[i] = strtoll(rest, &rest, 10);
    *traffic = (DiskTraffic){columns[SECTORS_READ_COLUMN] * SECTOR_BYTES,
                             columns[SECTORS_WRITTEN_COLUMN] * SECTOR_BYTES};
    return true;
}
