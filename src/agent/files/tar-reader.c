/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/tar.h"

#include <stdlib.h>
#include <string.h>

#include "agent/base/io.h"

/* Far beyond any disk, and small enough to add without overflow. */
#define SIZE_LIMIT (INT64_C(1) << 60)

/* What pax headers and GNU's long names say about the entry that follows. */
typedef struct {
    bool has_name, has_sparse_name, has_link, has_mtime, map_in_data;
    int64_t stored, real_size; /* -1 unless given */
} Overrides;

static bool fail_damaged(Failure *failure, const char *what)
{
    return fail(failure, "invalid_request", "The archive is damaged: %s", what);
}

static bool fill(TarReader *reader, size_t wanted, Failure *failure)
{
    while (reader->buffer.size < wanted) {
        size_t n;
        const uint8_t *piece = reader->source(&n, failure);

        if (piece == NULL)
            return false;
        if (n == 0)
            return fail(failure, "invalid_request",
                        "The archive is cut short, or is not a tar file");
        croft_buffer_append(&reader->buffer, piece, n);
    }
    return true;
}

const uint8_t *tar_reader_take(TarReader *reader, int64_t limit, size_t *size, Failure *failure)
{
    if (!fill(reader, 1, failure))
        return NULL;

    const uint8_t *data = reader->buffer.data;
    *size = CROFT_MIN(reader->buffer.size, (uint64_t)limit);
    croft_buffer_consume(&reader->buffer, *size);
    reader->unread -= *size;
    return data;
}

static bool skip_unread(TarReader *reader, Failure *failure)
{
    size_t size;

    while (reader->unread > 0) {
        if (tar_reader_take(reader, reader->unread, &size, failure) == NULL)
            return false;
    }
    return true;
}

static bool read_block(TarReader *reader, void *block, Failure *failure)
{
    if (!fill(reader, TAR_BLOCK, failure))
        return false;
    memcpy(block, reader->buffer.data, TAR_BLOCK);
    croft_buffer_consume(&reader->buffer, TAR_BLOCK);
    return true;
}

static int64_t padded(int64_t size)
{
    return size + (-size & (TAR_BLOCK - 1));
}

static bool get_number(const char *field, size_t width, int64_t *value)
{
    const uint8_t *at = (const uint8_t *)field, *end = at + width;

    *value = 0;
    if (*at & 0x80) {
        for (*value = (*at & 0x3f) - (*at & 0x40); ++at < end; *value = *value * 256 + *at) {
            if (llabs(*value) >= SIZE_LIMIT / 256)
                return false;
        }
        return true;
    }
    while (at < end && *at == ' ')
        at++;
    for (; at < end && *at >= '0' && *at <= '7'; at++)
        *value = *value * 8 + (*at - '0');
    return at == end || *at == ' ' || *at == '\0';
}

#define GET_NUMBER(field, value) get_number(field, sizeof(field), value)

/* Moves past the digits. */
static bool get_decimal(const char **text, int64_t *value)
{
    const char *start = *text;

    for (*value = 0; **text >= '0' && **text <= '9'; ++*text) {
        if (*value >= SIZE_LIMIT / 10)
            return false;
        *value = *value * 10 + (**text - '0');
    }
    return *text > start;
}

static bool has_right_checksum(const TarHeader *header)
{
    int64_t stated, sum = ' ' * sizeof header->checksum;

    for (size_t i = 0; i < sizeof *header; i++)
        sum += ((const uint8_t *)header)[i];
    for (size_t i = 0; i < sizeof header->checksum; i++)
        sum -= (uint8_t)header->checksum[i];
    return GET_NUMBER(header->checksum, &stated) && stated == sum;
}

static void set_text(CroftBuffer *text, const void *value, size_t limit)
{
    croft_buffer_consume(text, text->size);
    croft_buffer_append(text, value, strnlen(value, limit));
}

static bool add_extent(TarEntry *entry, int64_t offset, int64_t size)
{
    if (entry->extents.size / sizeof(TarExtent) == TAR_EXTENTS_MAX)
        return false;
    croft_buffer_append(&entry->extents, &(TarExtent){offset, size}, sizeof(TarExtent));
    return true;
}

/* Offsets and sizes in turn, with one character between them. */
static bool parse_map(TarEntry *entry, const char *text, const char *end)
{
    for (int64_t offset, size; text < end; text++) {
        if (!get_decimal(&text, &offset) || ++text >= end || !get_decimal(&text, &size) ||
            !add_extent(entry, offset, size))
            return false;
    }
    return true;
}

static bool apply_sparse_record(TarEntry *entry, Overrides *overrides, const char *key,
                                const char *value)
{
    int64_t number;

    if (strcmp(key, "name") == 0) {
        set_text(&entry->name, value, TAR_METADATA_MAX);
        overrides->has_name = overrides->has_sparse_name = true;
    } else if (strcmp(key, "major") == 0) {
        overrides->map_in_data = strcmp(value, "0") != 0;
    } else if (strcmp(key, "size") == 0 || strcmp(key, "realsize") == 0) {
        return get_decimal(&value, &overrides->real_size);
    } else if (strcmp(key, "map") == 0) {
        return parse_map(entry, value, value + strlen(value));
    } else if (strcmp(key, "offset") == 0) {
        return get_decimal(&value, &number) && add_extent(entry, number, 0);
    } else if (strcmp(key, "numbytes") == 0) {
        return entry->extents.size > 0 &&
               get_decimal(&value,
                           &((TarExtent *)(entry->extents.data + entry->extents.size))[-1].size);
    }
    return true;
}

static bool apply_record(TarEntry *entry, Overrides *overrides, const char *key, const char *value)
{
    if (text_starts_with(key, "GNU.sparse."))
        return apply_sparse_record(entry, overrides, key + strlen("GNU.sparse."), value);
    if (strcmp(key, "size") == 0)
        return get_decimal(&value, &overrides->stored);
    if (strcmp(key, "path") == 0 && !overrides->has_sparse_name) {
        set_text(&entry->name, value, TAR_METADATA_MAX);
        overrides->has_name = true;
    } else if (strcmp(key, "linkpath") == 0) {
        set_text(&entry->link, value, TAR_METADATA_MAX);
        overrides->has_link = true;
    } else if (strcmp(key, "mtime") == 0) {
        entry->mtime = strtoll(value, NULL, 10);
        overrides->has_mtime = true;
    }
    return true;
}

/* Records are "LENGTH KEY=VALUE\n". */
static bool parse_pax(TarEntry *entry, Overrides *overrides, char *text, size_t size)
{
    for (char *end = text + size; text < end && *text != '\0';) {
        const char *key = text;
        int64_t length;

        if (!get_decimal(&key, &length) || *key++ != ' ' || length > end - text ||
            length <= key - text || text[length - 1] != '\n')
            return false;
        text[length - 1] = '\0';
        char *equals = strchr(key, '=');
        if (equals == NULL)
            return false;
        *equals = '\0';
        if (!apply_record(entry, overrides, key, equals + 1))
            return false;
        text += length;
    }
    return true;
}

static bool read_metadata(TarReader *reader, char type, int64_t size, Overrides *overrides,
                          Failure *failure)
{
    TarEntry *entry = &reader->entry;
    CROFT_AUTO_BUFFER(copy);

    if (size > TAR_METADATA_MAX)
        return fail(failure, "too_large", "The archive has a header of more than %d bytes",
                    TAR_METADATA_MAX);
    if (!fill(reader, size, failure))
        return false;
    croft_buffer_append(&copy, reader->buffer.data, size);
    char *text = croft_buffer_text(&copy);

    if (type == 'x')
        return parse_pax(entry, overrides, text, size) || fail_damaged(failure, "a bad pax header");
    set_text(type == 'L' ? &entry->name : &entry->link, text, size);
    *(type == 'L' ? &overrides->has_name : &overrides->has_link) = true;
    return true;
}

static bool add_slots(TarEntry *entry, const TarSlot *slots, size_t count)
{
    for (size_t i = 0; i < count && slots[i].offset[0] != '\0'; i++) {
        int64_t offset, size;

        if (!GET_NUMBER(slots[i].offset, &offset) || !GET_NUMBER(slots[i].size, &size) ||
            !add_extent(entry, offset, size))
            return false;
    }
    return true;
}

static bool read_gnu_map(TarReader *reader, const TarHeader *header, Failure *failure)
{
    TarEntry *entry = &reader->entry;
    TarSlotBlock block = {.continued = header->gnu.continued};
    bool valid = GET_NUMBER(header->gnu.real_size, &entry->size) &&
                 add_slots(entry, header->gnu.slots, CROFT_COUNT(header->gnu.slots));

    while (valid && block.continued) {
        if (!read_block(reader, &block, failure))
            return false;
        valid = add_slots(entry, block.slots, CROFT_COUNT(block.slots));
    }
    return valid || fail_damaged(failure, "a bad map of a sparse file");
}

/* The first blocks of the data: a count, then offsets and sizes, each on a line. */
static bool read_pax_map(TarReader *reader, int64_t *stored, Failure *failure)
{
    CROFT_AUTO_BUFFER(map);
    int64_t count = 0, lines = 0;
    size_t end = 0;

    while (lines < 1 + 2 * count && *stored >= TAR_BLOCK && map.size < TAR_METADATA_MAX) {
        if (!read_block(reader, croft_buffer_reserve(&map, TAR_BLOCK), failure))
            return false;
        map.size += TAR_BLOCK;
        *stored -= TAR_BLOCK;
        reader->unread -= TAR_BLOCK;
        if (end == 0 && !get_decimal(&(const char *){croft_buffer_text(&map)}, &count))
            break;
        for (; end < map.size && lines < 1 + 2 * count; end++)
            lines += map.data[end] == '\n';
    }
    const char *text = croft_buffer_text(&map);
    return (lines == 1 + 2 * count &&
            parse_map(&reader->entry, (const char *)memchr(text, '\n', end) + 1, text + end)) ||
           fail_damaged(failure, "a bad map of a sparse file");
}

static bool extents_fit(const TarEntry *entry, int64_t stored)
{
    const TarExtent *extents = (const TarExtent *)entry->extents.data;
    int64_t reached = 0;

    for (size_t i = 0; i < entry->extents.size / sizeof *extents; i++) {
        if (extents[i].offset < reached || extents[i].size < 0 || extents[i].size > stored)
            return false;
        reached = extents[i].offset + extents[i].size;
        stored -= extents[i].size;
    }
    return reached <= entry->size;
}

static bool read_extents(TarReader *reader, const TarHeader *header, const Overrides *overrides,
                         int64_t stored, Failure *failure)
{
    TarEntry *entry = &reader->entry;

    entry->size = overrides->real_size >= 0 ? overrides->real_size : stored;
    if (header->type == 'S' && !read_gnu_map(reader, header, failure))
        return false;
    if (overrides->map_in_data && !read_pax_map(reader, &stored, failure))
        return false;
    if (entry->extents.size == 0)
        add_extent(entry, 0, stored);
    return extents_fit(entry, stored) || fail_damaged(failure, "a bad map of a sparse file");
}

static void read_names(TarEntry *entry, const TarHeader *header, const Overrides *overrides)
{
    if (!overrides->has_link)
        set_text(&entry->link, header->link, sizeof header->link);
    if (overrides->has_name)
        return;
    set_text(&entry->name, header->prefix, memcmp(header->magic, "ustar", 6) == 0 ? 155 : 0);
    if (entry->name.size > 0)
        croft_buffer_append(&entry->name, "/", 1);
    croft_buffer_append(&entry->name, header->name, strnlen(header->name, sizeof header->name));
}

static TarType classify(const TarHeader *header, TarEntry *entry)
{
    switch (header->type) {
    case TAR_HARD_LINK:
    case TAR_SYMLINK:
    case TAR_FOLDER:
    case TAR_FIFO:
        return header->type;
    case '3':
    case '4':
        return TAR_DEVICE;
    case 'D':
        return TAR_FOLDER;
    default:
        /* As POSIX asks of unknown types. The oldest archives mark folders by name alone. */
        return text_ends_with(croft_buffer_text(&entry->name), "/") ? TAR_FOLDER : TAR_FILE;
    }
}

static bool read_entry(TarReader *reader, const TarHeader *header, const Overrides *overrides,
                       int64_t stored, Failure *failure)
{
    TarEntry *entry = &reader->entry;

    read_names(entry, header, overrides);
    entry->type = classify(header, entry);
    if (!GET_NUMBER(header->mode, &entry->mode) ||
        (!overrides->has_mtime && !GET_NUMBER(header->mtime, &entry->mtime)))
        return fail_damaged(failure, "a header has a bad number");
    if (overrides->stored >= 0)
        stored = overrides->stored;
    /* Whatever size they state, these have no data. */
    reader->unread = header->type >= TAR_HARD_LINK && header->type <= TAR_FIFO ? 0 : padded(stored);
    return entry->type != TAR_FILE || read_extents(reader, header, overrides, stored, failure);
}

static bool check_not_compressed(TarReader *reader, Failure *failure)
{
    static const char *const signatures[] = {"\x1f\x8b\x08", "\x28\xb5\x2f\xfd", "\xfd\x37zX",
                                             "PK\3\4"};

    if (!fill(reader, 4, failure))
        return false;
    for (size_t i = 0; i < CROFT_COUNT(signatures); i++) {
        if (memcmp(reader->buffer.data, signatures[i], strlen(signatures[i])) == 0)
            return fail(failure, "invalid_request", "The archive is compressed: send a plain tar");
    }
    return true;
}

bool tar_reader_next(TarReader *reader, Failure *failure)
{
    static const char end_marker[TAR_BLOCK];
    Overrides overrides = {.stored = -1, .real_size = -1};
    TarHeader header;
    int64_t size;

    if (!reader->started && !check_not_compressed(reader, failure))
        return false;
    reader->started = true;
    croft_buffer_consume(&reader->entry.extents, reader->entry.extents.size);
    for (;;) {
        if (!skip_unread(reader, failure) || !read_block(reader, &header, failure))
            return false;
        if (memcmp((const char *)&header, end_marker, TAR_BLOCK) == 0) {
            reader->entry.type = TAR_END;
            return true;
        }
        if (!has_right_checksum(&header))
            return fail(failure, "invalid_request", "The archive is damaged, or is not a tar file");
        if (!GET_NUMBER(header.size, &size) || size < 0)
            return fail_damaged(failure, "a header has a bad number");

        reader->unread = padded(size);
        if (header.type == 'x' || header.type == 'L' || header.type == 'K') {
            if (!read_metadata(reader, header.type, size, &overrides, failure))
                return false;
        } else if (header.type != 'g' && header.type != 'V') {
            return read_entry(reader, &header, &overrides, size, failure);
        }
    }
}

void tar_reader_clear(TarReader *reader)
{
    croft_buffer_free(&reader->buffer);
    croft_buffer_free(&reader->entry.name);
    croft_buffer_free(&reader->entry.link);
    croft_buffer_free(&reader->entry.extents);
}
