/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which saved memory runs on which processor, and how pools fit a host. */
#include <glib/gstdio.h>

#include "common/file.h"
#include "common/paths.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/pool-limits.h"
#include "machine/node/processor.h"
#include "support/suite.h"

#define ROUNDS 500
#define AVX2 (1 << 5)
#define VMX (1 << 5)

static const CroftHardware host = {
    .kvm = TRUE, .accelerator = "kvm", .cpu = "Maker-6-85-new", .features = "ff 7 3"};
static char *root;

static void set_up(void)
{
    root = g_dir_make_tmp(NULL, NULL);
    g_setenv("CROFT_ROOT", root, TRUE);

    g_autofree char *records = croft_path(CROFT_STATE_DIR "/records");
    ck_assert_int_eq(g_mkdir_with_parents(records, 0700), 0);
}

static void tear_down(void)
{
    ck_assert(croft_file_remove_tree(root, NULL));
    g_free(root);
}

static gboolean runs(const char *cpu, const char *features, CroftLayout layout)
{
    CroftHardware earlier = {.accelerator = "kvm", .cpu = cpu, .features = features};
    g_autoptr(GVariant) needs = croft_hardware_describe(&earlier, layout);

    return croft_hardware_meets(&host, needs);
}

START_TEST(only_the_processors_own_flags_tell_of_kvm)
{
    ck_assert_str_eq(croft_cpuinfo_virtualization("model\t: 1\nflags\t\t: fpu vmx sse\n"), "vmx");
    ck_assert_str_eq(croft_cpuinfo_virtualization("flags\t\t: fpu svm\n"), "svm");
    ck_assert_ptr_null(croft_cpuinfo_virtualization("flags\t\t: fpu svm_lock\nvmx flags\t: vmx\n"));
    ck_assert_ptr_null(croft_cpuinfo_virtualization(""));
}
END_TEST

START_TEST(a_fingerprint_is_spelt_as_released_memory_has_it)
{
    g_autofree char *fingerprint = croft_cpuinfo_fingerprint(
        "vendor_id\t: Maker\ncpu family\t: 6\nmodel\t\t: 85\ncpu MHz\t: 1\nflags\t\t: abc\n");

    ck_assert_str_eq(fingerprint, "Maker-6-85-ba7816bf8f01cfea");
}
END_TEST

START_TEST(memory_runs_where_its_features_are_offered)
{
    ck_assert(runs("Maker-6-85-old", "ff 7 3", CROFT_LAYOUT_CURRENT));
    ck_assert(runs("Maker-6-79-old", "7f 5", CROFT_LAYOUT_PLAIN));
    ck_assert(!runs(host.cpu, "ff f 3", CROFT_LAYOUT_CURRENT));
    ck_assert(!runs(host.cpu, "ff 7 3 1", CROFT_LAYOUT_CURRENT));
    ck_assert(!runs(host.cpu, "ff nonsense", CROFT_LAYOUT_CURRENT));
    ck_assert(!runs("Other-6-85-new", "ff 7 3", CROFT_LAYOUT_CURRENT));
    ck_assert(!runs("Maker-6-85-new+nesting", "ff 7 3", CROFT_LAYOUT_CURRENT));
    ck_assert(!runs(host.cpu, "ff 7 3", CROFT_LAYOUT_CURRENT + 1));
    ck_assert(!croft_hardware_meets(&host, NULL));
}
END_TEST

START_TEST(released_memory_is_judged_by_what_its_fingerprint_stood_for)
{
    ck_assert(runs("Maker-6-85-old", NULL, CROFT_LAYOUT_PLAIN));
    ck_assert(!runs("Maker-6-8-old", NULL, CROFT_LAYOUT_PLAIN));
    ck_assert(!runs("Maker-6-79-old", NULL, CROFT_LAYOUT_PLAIN));
    croft_features_remember("Maker-6-85-old", "ff f 3");
    croft_features_remember("Maker-6-79-old", "ff 3 3");
    /* The first note holds: it is the nearest to when that memory ran. */
    croft_features_remember("Maker-6-79-old", "ff f f");
    ck_assert(!runs("Maker-6-85-old", NULL, CROFT_LAYOUT_PLAIN));
    ck_assert(runs("Maker-6-79-old", NULL, CROFT_LAYOUT_PLAIN));
}
END_TEST

static char *features_of(guint32 leaf1_ecx, guint32 leaf7_ebx, guint32 address_bits)
{
    const struct kvm_cpuid_entry2 entries[] = {{0x80000008, .eax = 0x3000 | address_bits},
                                               {7, 2, .ebx = ~0U},
                                               {7, 0, .ebx = leaf7_ebx},
                                               {1, .ecx = leaf1_ecx}};
    g_autofree struct kvm_cpuid2 *cpuid = g_malloc0(sizeof *cpuid + sizeof entries);

    cpuid->nent = G_N_ELEMENTS(entries);
    memcpy(cpuid->entries, entries, sizeof entries);
    return croft_features_from_cpuid(cpuid);
}

START_TEST(features_are_included_bit_by_bit)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        guint32 first = g_rand_int(rand), second = g_rand_int(rand) | AVX2;
        guint32 bits = g_rand_int_range(rand, 36, 53);
        g_autofree char *all = features_of(first & ~VMX, second, bits);
        g_autofree char *some = features_of((first & g_rand_int(rand)) | VMX, second, bits - 1);
        g_autofree char *older = features_of(first, second & ~AVX2, bits);
        g_autofree char *narrower = features_of(first, second, bits - 1);

        ck_assert(croft_features_include(all, some) && croft_features_include(all, older));
        ck_assert(!croft_features_include(older, all) && !croft_features_include(narrower, all));
    }
}
END_TEST

static void assert_limits(const CroftSettings *settings, guint processors, gint64 gib,
                          const char *expected)
{
    CroftPoolLimits limits = croft_pool_limits(settings, processors, gib * CROFT_GIB);
    g_autofree char *found = g_strdup_printf("%d %d %d %u", (int)limits.default_size,
                                             (int)limits.size, (int)limits.max, limits.refills);

    ck_assert_str_eq(found, expected);
}

START_TEST(pools_fit_the_host_unless_they_are_set)
{
    CroftSettings settings;

    croft_settings_init(&settings);
    assert_limits(&settings, 1, 1, "2 2 4 1");
    assert_limits(&settings, 2, 24, "2 2 16 1");
    assert_limits(&settings, 16, 64, "8 2 128 8");
    assert_limits(&settings, 64, 16, "8 2 32 15");
    assert_limits(&settings, 256, 2048, "128 2 1024 15");
    settings.pool_size = 8;
    assert_limits(&settings, 1, 1, "8 8 9 1");
    settings.pool_max = 0;
    assert_limits(&settings, 64, 256, "8 8 0 15");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, only_the_processors_own_flags_tell_of_kvm,
                             a_fingerprint_is_spelt_as_released_memory_has_it,
                             memory_runs_where_its_features_are_offered,
                             released_memory_is_judged_by_what_its_fingerprint_stood_for,
                             features_are_included_bit_by_bit,
                             pools_fit_the_host_unless_they_are_set)
