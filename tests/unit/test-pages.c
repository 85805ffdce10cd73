/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* This process stands in for QEMU: it maps a template privately, and writes to it. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"
#include "machine/node/pages.h"
#include "support/suite.h"

/* Several batches, and a size that no other mapping has. */
#define PAGES 1237
#define SIZE ((guint64)PAGES * CROFT_PAGE_SIZE)
#define ROUNDS 20

static int scratch_file(guint64 size)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp(NULL, &path, NULL);

    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(unlink(path), 0);
    ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
    return fd;
}

static char *map(int fd, int sharing)
{
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, sharing, fd, 0);

    ck_assert_ptr_ne(memory, MAP_FAILED);
    return memory;
}

static int template_new(void)
{
    int fd = scratch_file(SIZE);
    char *memory = map(fd, MAP_SHARED);

    memset(memory, 't', SIZE / 2);
    munmap(memory, SIZE);
    return fd;
}

static CroftPageLocation place_of(const char *memory)
{
    return (CroftPageLocation){CROFT_PAGES_IN_PROCESS, .pid = getpid(), .start = (uintptr_t)memory};
}

/* Returns how many pages it wrote to. Some become zeros, and some are only read. */
static guint scribble(char *memory, GRand *rand)
{
    double density = g_rand_double_range(rand, -0.1, 1.1);
    guint written = 0;

    for (guint page = 0; page < PAGES; page++) {
        char *bytes = memory + (gsize)page * CROFT_PAGE_SIZE;

        if (g_rand_double(rand) >= density) {
            ck_assert_int_eq(*(volatile char *)bytes, page <= PAGES / 2 ? 't' : 0);
            continue;
        }
        memset(bytes, 0, CROFT_PAGE_SIZE);
        if (g_rand_boolean(rand))
            bytes[g_rand_int_range(rand, 0, CROFT_PAGE_SIZE)] = 'w';
        written++;
    }
    return written;
}

static GArray *find_changed(const char *memory)
{
    CroftPageLocation place = place_of(memory);
    g_autoptr(GError) error = NULL;
    GArray *runs = croft_pages_find_changed(&place, SIZE, &error);

    croft_assert_ok(runs, error);
    return runs;
}

static int save_packed(const char *memory)
{
    g_autoptr(GArray) runs = find_changed(memory);
    g_autoptr(GError) error = NULL;
    CroftPageLocation from = place_of(memory), to;
    int fd = scratch_file(0);

    croft_assert_ok(croft_pages_write_index(fd, runs, SIZE, &to, &error), error);
    croft_assert_ok(croft_pages_copy(runs, &from, &to, &error), error);
    return fd;
}

START_TEST(changed_pages_rebuild_the_memory_by_every_route)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GError) error = NULL;

    for (int round = 0; round < ROUNDS; round++) {
        croft_autofd int template = template_new(), flat = template_new();
        char *parent = map(template, MAP_PRIVATE), *forked = map(template, MAP_PRIVATE);
        char *resumed = map(template, MAP_PRIVATE), *flattened = map(flat, MAP_SHARED);
        guint written = scribble(parent, rand);
        g_autoptr(GArray) runs = find_changed(parent);
        CroftPageLocation from = place_of(parent), to = place_of(forked);

        ck_assert_uint_eq(croft_runs_length(runs), (guint64)written * CROFT_PAGE_SIZE);
        croft_assert_ok(croft_pages_copy(runs, &from, &to, &error), error);

        croft_autofd int saved = save_packed(parent);
        g_autoptr(GArray) loaded = croft_pages_read_index(saved, SIZE, &from, &error);
        croft_assert_ok(loaded, error);
        to = place_of(resumed);
        croft_assert_ok(croft_pages_copy(loaded, &from, &to, &error), error);
        to = (CroftPageLocation){CROFT_PAGES_FLAT, .fd = flat};
        croft_assert_ok(croft_pages_copy(loaded, &from, &to, &error), error);

        char *copies[] = {forked, resumed, flattened};
        for (gsize i = 0; i < G_N_ELEMENTS(copies); i++) {
            ck_assert(memcmp(copies[i], parent, SIZE) == 0);
            munmap(copies[i], SIZE);
        }
        munmap(parent, SIZE);
    }
}
END_TEST

START_TEST(a_sparse_copy_leaves_zeros_out)
{
    croft_autofd int empty = scratch_file(SIZE), saved = scratch_file(SIZE);
    char *memory = map(empty, MAP_PRIVATE), *copy = map(saved, MAP_SHARED);
    CroftPageLocation from = place_of(memory), to = {CROFT_PAGES_SPARSE, .fd = saved};
    g_autoptr(GError) error = NULL;

    memset(memory, 0, SIZE);
    memory[SIZE - 1] = 'x';
    g_autoptr(GArray) runs = find_changed(memory);
    croft_assert_ok(croft_pages_copy(runs, &from, &to, &error), error);
    ck_assert_int_gt(lseek(saved, 0, SEEK_DATA), SIZE / 2);
    ck_assert(memcmp(copy, memory, SIZE) == 0);
}
END_TEST

START_TEST(memory_is_located_only_if_there_is_no_doubt)
{
    croft_autofd int template = template_new(), other = template_new();
    char *memory = map(template, MAP_PRIVATE);
    g_autoptr(GError) error = NULL;
    CroftPageLocation place;

    croft_assert_ok(croft_pages_locate(getpid(), SIZE, TRUE, &place, &error), error);
    ck_assert_uint_eq(place.start, (uintptr_t)memory);
    ck_assert(!croft_pages_locate(getpid(), SIZE, FALSE, &place, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "has 0 mappings");
    map(other, MAP_PRIVATE);
    ck_assert(!croft_pages_locate(getpid(), SIZE, TRUE, &place, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "has 2 mappings");
}
END_TEST

START_TEST(a_damaged_index_never_leads_outside_the_memory)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    croft_autofd int template = template_new();
    char *memory = map(template, MAP_PRIVATE);
    CroftPageLocation place;
    guint refused = 0;

    for (guint64 offset = 0; offset < SIZE; offset += SIZE / 4)
        memory[offset] = 'w';
    for (int round = 0; round < 20 * ROUNDS; round++) {
        croft_autofd int saved = save_packed(memory);
        gboolean cut = round % 4 == 0;
        guint8 byte = g_rand_int(rand);

        if (cut)
            ck_assert(ftruncate(saved, g_rand_int_range(rand, 0, 5 * CROFT_PAGE_SIZE)) == 0);
        else
            ck_assert(pwrite(saved, &byte, 1, g_rand_int_range(rand, 0, 88)) == 1);
        g_autoptr(GArray) runs = croft_pages_read_index(saved, SIZE, &place, NULL);
        ck_assert(runs == NULL || !cut);
        refused += runs == NULL;
        for (guint i = 0; runs != NULL && i < runs->len; i++) {
            const CroftRun *run = &g_array_index(runs, CroftRun, i);
            ck_assert(run->offset <= SIZE && run->length <= SIZE - run->offset);
        }
    }
    ck_assert_uint_gt(refused, 15 * ROUNDS);
}
END_TEST

/* A page past the end of its file faults as does a hole that a full filesystem cannot fill. */
START_TEST(a_page_that_cannot_be_had_is_a_lack_of_room)
{
    croft_autofd int whole = template_new();
    croft_autofd int cut = scratch_file(CROFT_PAGE_SIZE);
    char *source = map(whole, MAP_PRIVATE), *target = map(cut, MAP_PRIVATE);
    CroftPageLocation from = place_of(source), to = place_of(target);
    g_autoptr(GError) error = NULL;

    memset(source, 'w', 2 * CROFT_PAGE_SIZE);

    g_autoptr(GArray) runs = find_changed(source);
    ck_assert(!croft_pages_copy(runs, &from, &to, &error));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "no room");
    munmap(source, SIZE);
    munmap(target, SIZE);
}
END_TEST

CROFT_TEST_MAIN(a_page_that_cannot_be_had_is_a_lack_of_room,
                changed_pages_rebuild_the_memory_by_every_route, a_sparse_copy_leaves_zeros_out,
                memory_is_located_only_if_there_is_no_doubt,
                a_damaged_index_never_leads_outside_the_memory)
