/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The agent's tar, against GNU tar and libarchive. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/files/tar.h"
#include "support/agent.h"

#define MAKE_TREE                                                                                  \
    "mkdir -p tree/empty tree/locked; cd tree; long=$(printf %0120d 7)\n"                          \
    "for name in '日本 😀' 'a+b%2F#?' x:y -rf 'new\nline' \"$(printf '\\377')\" $long; do\n"   \
    "    echo \"$name\" >\"./$name\"; done\n"                                                      \
    "mkdir -p d$long/$long; seq 30000 >d$long/$long/f; chmod 755 d$long/$long/f\n"                 \
    "ln d$long/$long/f hard; ln -s d$long/$long soft; ln -s /nowhere dangling; mkfifo fifo\n"      \
    "for i in $(seq 30); do echo $i | dd of=sparse bs=100k seek=$i status=none; done\n"            \
    "truncate -s 5M sparse; touch locked/in; chmod 555 locked; touch -d 1960-01-01 x:y\n"

#define COMPARE_TREES                                                                              \
    "list() { (cd $1; find . -mindepth 1 -printf '%p %y %m %n %l %Ts\\n' | sort\n"                 \
    "    find . -type f -exec cksum {} + | sort); }\n"                                             \
    "list tree >want; list out >got; diff -a want got; test $(stat -c %b out/sparse) -lt 4096\n"

static Failure failure;

static void set_up(void)
{
    croft_test_agent_set_up();
    croft_test_shell("mkdir out");
}

static void tear_down(void)
{
    croft_test_shell("chmod -R u+rwx .");
    croft_test_agent_tear_down();
}

static int source_fd;

/* In pieces that end anywhere in a block. */
static const uint8_t *read_source(size_t *size, Failure *unused)
{
    static uint8_t piece[3001];

    *size = read(source_fd, piece, sizeof piece);
    return piece;
}

static bool unpack(void)
{
    croft_autofd int in = open("archive", O_RDONLY);
    croft_autofd int dir = open("out", O_RDONLY);

    source_fd = in;
    return tar_unpack(read_source, dir, &failure);
}

static void clear_out(void)
{
    croft_test_shell("chmod -R u+rwx out; rm -r out; mkdir out");
}

START_TEST(gnu_tar_reads_what_is_packed)
{
    croft_test_shell(MAKE_TREE);
    g_autoptr(Outcome) packed = CALL("archive.read", "path", "tree");

    ck_assert(g_file_set_contents("archive", packed->out->str, packed->out->len, NULL));
    croft_test_shell("tar -C out -xpf archive\n" COMPARE_TREES);
    clear_out();
    ck_assert_msg(unpack(), "%s", failure.message);
    croft_test_shell(COMPARE_TREES);
}
END_TEST

START_TEST(every_format_of_gnu_tar_is_unpacked_even_over_an_earlier_copy)
{
    static const char *const formats[] = {"gnu", "pax --sparse-version=0.0",
                                          "pax --sparse-version=0.1", "pax --sparse-version=1.0"};

    croft_test_shell(MAKE_TREE);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autofree char *pack = g_strdup_printf("tar -C tree -cSf archive -H %s .", formats[i]);

        croft_test_shell(pack);
        clear_out();
        for (int copy = 0; copy < 2; copy++) {
            ck_assert_msg(unpack(), "%s: %s", formats[i], failure.message);
            croft_test_shell(COMPARE_TREES);
        }
    }
}
END_TEST

/* Entries are "NAME", "NAME/", "NAME>TARGET" for a symbolic link, "NAME=TARGET" for a hard one. */
static void write_archive(const char *const *entries)
{
    struct archive *archive = archive_write_new();

    archive_write_set_format_gnutar(archive);
    ck_assert_int_eq(archive_write_open_filename(archive, "archive"), ARCHIVE_OK);
    for (; *entries != NULL; entries++) {
        g_auto(GStrv) parts = g_strsplit_set(*entries, ">=", 2);
        struct archive_entry *entry = archive_entry_new();

        archive_entry_set_pathname(entry, parts[0]);
        archive_entry_set_mode(entry,
                               0777 | (g_str_has_suffix(parts[0], "/") ? AE_IFDIR : AE_IFREG));
        if (strchr(*entries, '>') != NULL) {
            archive_entry_set_filetype(entry, AE_IFLNK);
            archive_entry_set_symlink(entry, parts[1]);
        } else if (parts[1] != NULL) {
            archive_entry_set_hardlink(entry, parts[1]);
        }
        ck_assert_int_eq(archive_write_header(archive, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(archive);
}

#define LIST_OUTSIDE                                                                               \
    "find . -mindepth 1 -name 'out' -prune -o -name archive -o -name before -o -printf '%p %m %n " \
    "%s %T@\\n'"

START_TEST(a_way_out_is_refused_by_name)
{
    static const char *const escapes[][4] = {
        {"../victim/f"},          {"a/../../victim/f"}, {"l>../victim", "l/f"},
        {"l>../victim", "l/"},    {"h=../victim/f"},    {"l>../victim", "h=l/f"},
        {"a>.", "b>a/..", "b/x"},
    };

    croft_test_shell("mkdir victim; echo safe >victim/f; " LIST_OUTSIDE " >before");
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++) {
        write_archive(escapes[i]);
        ck_assert(!unpack());
        ck_assert_msg(strstr(failure.message, "outside") != NULL, "%zu: %s", i, failure.message);
        clear_out();
    }
    write_archive((const char *[]){"/top", "l>../victim/f", "l", NULL});
    ck_assert(unpack());
    croft_test_shell("test -f out/top; test ! -L out/l; " LIST_OUTSIDE " | diff before -");
}
END_TEST

START_TEST(no_run_of_entries_touches_the_outside)
{
    static const char *const names[] = {"a", "b", "a/b", "b/a", "a/f", "a/b/f", "b/victim/f"};
    static const char *const kinds[] = {"",   "/",  ">..",    ">../victim", ">../victim/f", ">.",
                                        ">a", ">b", ">../..", "=a",         "=b/f"};
    g_autoptr(GRand) rand = croft_test_rand_new();
    int unpacked = 0;

    croft_test_shell("mkdir victim; echo safe >victim/f; " LIST_OUTSIDE " >before");
    for (int i = 0; i < 1000; i++) {
        g_auto(GStrv) entries = g_new0(char *, 5);

        for (int n = g_rand_int_range(rand, 1, 5); n-- > 0;)
            entries[n] = g_strconcat(names[g_rand_int(rand) % G_N_ELEMENTS(names)],
                                     kinds[g_rand_int(rand) % G_N_ELEMENTS(kinds)], NULL);
        write_archive((const char *const *)entries);
        unpacked += unpack();
        ck_assert(croft_file_remove_tree("out", NULL) && mkdir("out", 0700) == 0);
    }
    ck_assert_int_gt(unpacked, 100);
    croft_test_shell(LIST_OUTSIDE " | diff before -");
}
END_TEST

START_TEST(a_cut_or_foreign_archive_is_named_and_leaves_no_half_file)
{
    croft_test_shell("seq 9999 >f; tar -cf - f | head -c 9000 >archive");
    ck_assert(!unpack() && strstr(failure.message, "cut short") != NULL);
    croft_test_shell("test ! -e out/f; tar -czf archive f");
    ck_assert(!unpack() && strstr(failure.message, "compressed") != NULL);
    croft_test_shell("cp f archive");
    ck_assert(!unpack() && strstr(failure.message, "not a tar") != NULL);
}
END_TEST

/* Or the checksum would stop nearly all damage before the parser saw it. */
static void mend_checksum(TarHeader *header)
{
    unsigned sum = 0;

    if (memcmp(header->magic, "ustar", 5) != 0)
        return;
    memset(header->checksum, ' ', sizeof header->checksum);
    for (size_t i = 0; i < sizeof *header; i++)
        sum += ((uint8_t *)header)[i];
    g_snprintf(header->checksum, sizeof header->checksum, "%06o", sum);
}

static bool reads_to_the_end(const char *bytes, gsize size)
{
    croft_autofd int fd = memfd_create("archive", 0);
    TarReader reader = {read_source};
    bool valid;

    source_fd = fd;
    ck_assert_int_eq(pwrite(fd, bytes, size, 0), size);
    while ((valid = tar_reader_next(&reader, &failure)) && reader.entry.type != TAR_END) {
        const TarExtent *extents = (const TarExtent *)reader.entry.extents.data;
        size_t count =
            reader.entry.type == TAR_FILE ? reader.entry.extents.size / sizeof *extents : 0;
        int64_t reached = 0, stored = 0;

        for (size_t i = 0; i < count; i++) {
            ck_assert(extents[i].offset >= reached && extents[i].size >= 0);
            reached = extents[i].offset + extents[i].size;
            stored += extents[i].size;
        }
        ck_assert(count == 0 || (reached <= reader.entry.size && stored <= reader.unread));
    }
    tar_reader_clear(&reader);
    return valid;
}

START_TEST(damage_gives_an_error_or_entries_that_fit)
{
    static const char interesting[] = "0179\n ,=\0\x80\xffxLKS5";
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *original = NULL;
    int refused = 0;
    gsize size;

    croft_test_shell("f=$(printf %0120d 7); echo x | dd of=$f bs=100k seek=1; truncate -s 1M $f\n"
                     "for format in gnu 'pax --sparse-version='0.0 'pax --sparse-version='0.1 pax\n"
                     "do tar -cS -b 1 -H $format $f | head -c -1024; done >archive\n"
                     "head -c 1024 /dev/zero >>archive");
    ck_assert(g_file_get_contents("archive", &original, &size, NULL));
    ck_assert(reads_to_the_end(original, size));
    for (int i = 0; i < 4000; i++) {
        g_autofree char *bytes = g_memdup2(original, size);

        for (int n = g_rand_int_range(rand, 1, 4); n > 0;) {
            gsize at = g_rand_int(rand) % size;

            if (bytes[at] == '\0')
                continue;
            bytes[at] = interesting[g_rand_int(rand) % sizeof interesting];
            mend_checksum((TarHeader *)(bytes + at / TAR_BLOCK * TAR_BLOCK));
            n--;
        }
        refused += !reads_to_the_end(bytes, size);
    }
    ck_assert(refused > 400 && refused < 3600);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, gnu_tar_reads_what_is_packed,
                             every_format_of_gnu_tar_is_unpacked_even_over_an_earlier_copy,
                             a_way_out_is_refused_by_name, no_run_of_entries_touches_the_outside,
                             a_cut_or_foreign_archive_is_named_and_leaves_no_half_file,
                             damage_gives_an_error_or_entries_that_fit)
