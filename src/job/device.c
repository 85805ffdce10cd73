/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/device.h"

#define SUPERBLOCK_UNIT 1024

/* libext2fs passes an I/O manager nothing but a device's name, so the name is our address. */
char *croft_device_name(CroftDevice *device)
{
    return g_strdup_printf("%" G_GSIZE_MODIFIER "x", GPOINTER_TO_SIZE(device));
}

static errcode_t open_channel(const char *name, int flags, io_channel *opened)
{
    io_channel channel = g_new0(struct struct_io_channel, 1);

    channel->magic = EXT2_ET_MAGIC_IO_CHANNEL;
    channel->manager = &croft_device_manager;
    channel->block_size = SUPERBLOCK_UNIT;
    channel->refcount = 1;
    channel->private_data = GSIZE_TO_POINTER(g_ascii_strtoull(name, NULL, 16));
    *opened = channel;
    return 0;
}

static errcode_t close_channel(io_channel channel)
{
    if (--channel->refcount == 0)
        g_free(channel);
    return 0;
}

static errcode_t set_block_size(io_channel channel, int size)
{
    channel->block_size = size;
    return 0;
}

static errcode_t flush_channel(io_channel channel)
{
    return 0;
}

/* A negative @count is a number of bytes. FALSE if they are not all on the device. */
static gboolean locate(io_channel channel, guint64 block, int count, gint64 *offset, gsize *length)
{
    CroftDevice *device = channel->private_data;

    g_clear_error(&device->error);
    if (block >= (guint64)device->size / channel->block_size)
        return FALSE;
    *offset = (gint64)(block * channel->block_size);
    *length = count < 0 ? (gsize) - (gint64)count : (gsize)count * channel->block_size;
    return *length <= (gsize)(device->size - *offset);
}

static errcode_t read_blocks64(io_channel channel, unsigned long long block, int count, void *bytes)
{
    CroftDevice *device = channel->private_data;
    gint64 offset;
    gsize length;

    return locate(channel, block, count, &offset, &length) &&
                   device->read(device->data, bytes, length, offset, &device->error)
               ? 0
               : EXT2_ET_SHORT_READ;
}

static errcode_t write_blocks64(io_channel channel, unsigned long long block, int count,
                                const void *bytes)
{
    CroftDevice *device = channel->private_data;
    gint64 offset;
    gsize length;

    if (device->write == NULL)
        return EXT2_ET_RO_FILSYS;
    return locate(channel, block, count, &offset, &length) &&
                   device->write(device->data, bytes, length, offset, &device->error)
               ? 0
               : EXT2_ET_SHORT_WRITE;
}

static errcode_t read_blocks(io_channel channel, unsigned long block, int count, void *bytes)
{
    return read_blocks64(channel, block, count, bytes);
}

static errcode_t write_blocks(io_channel channel, unsigned long block, int count, const void *bytes)
{
    return write_blocks64(channel, block, count, bytes);
}

struct struct_io_manager croft_device_manager = {
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "croft",
    .open = open_channel,
    .close = close_channel,
    .set_blksize = set_block_size,
    .read_blk = read_blocks,
    .write_blk = write_blocks,
    .flush = flush_channel,
    .read_blk64 = read_blocks64,
    .write_blk64 = write_blocks64,
};
