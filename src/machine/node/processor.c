/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/processor.h"

#include <sys/ioctl.h>

#include "common/paths.h"

#define CPUID_ENTRIES_MAX 256
#define BIT(n) (1U << (n))
#define ADDRESS_SIZES_LEAF 0x80000008

#define IN(name) offsetof(struct kvm_cpuid_entry2, name)

/* Saved memory holds these by position, so new ones go last. */
static const struct {
    guint32 leaf, subleaf;
    gsize offset;
    guint32 ignored;
} words[] = {
    /* vmx is recorded as nesting, pdcm belongs to the counters, and osxsave is the guest's own. */
    {0x1, 0, IN(ecx), BIT(5) | BIT(15) | BIT(27)},
    {0x1, 0, IN(edx)},
    {0x7, 0, IN(ebx)},
    {0x7, 0, IN(ecx), BIT(4)},  /* ospke is the guest's own */
    {0x7, 0, IN(edx), BIT(19)}, /* arch_lbr belongs to the counters */
    {0x7, 1, IN(eax)},
    {0x7, 1, IN(edx)},
    {0xd, 0, IN(eax)},
    {0xd, 1, IN(eax)},
    {0x80000001, 0, IN(ecx), BIT(2) | BIT(23)}, /* svm and perfctr_core */
    {0x80000001, 0, IN(edx)},
    {0x80000008, 0, IN(ebx)},
};

static char *cpuinfo_value(const char *cpuinfo, const char *key)
{
    g_autofree char *pattern = g_strdup_printf("^%s[ \t]*:[ \t]*(.*)$", key);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, cpuinfo, 0, &match) ? g_match_info_fetch(match, 1) : g_strdup("");
}

const char *croft_cpuinfo_virtualization(const char *cpuinfo)
{
    g_autofree char *flags = cpuinfo_value(cpuinfo, "flags");

    if (g_regex_match_simple("(^| )vmx( |$)", flags, 0, 0))
        return "vmx";
    return g_regex_match_simple("(^| )svm( |$)", flags, 0, 0) ? "svm" : NULL;
}

char *croft_cpuinfo_fingerprint(const char *cpuinfo)
{
    g_autofree char *vendor = cpuinfo_value(cpuinfo, "vendor_id");
    g_autofree char *family = cpuinfo_value(cpuinfo, "cpu family");
    g_autofree char *model = cpuinfo_value(cpuinfo, "model");
    g_autofree char *flags = cpuinfo_value(cpuinfo, "flags");
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, flags, -1);

    return g_strdup_printf("%s-%s-%s-%.16s", vendor, family, model, sum);
}

static guint32 find_word(const struct kvm_cpuid2 *cpuid, guint32 leaf, guint32 subleaf,
                         gsize offset)
{
    for (guint32 i = 0; i < cpuid->nent; i++) {
        if (cpuid->entries[i].function == leaf && cpuid->entries[i].index == subleaf)
            return G_STRUCT_MEMBER(guint32, &cpuid->entries[i], offset);
    }
    return 0;
}

char *croft_features_from_cpuid(const struct kvm_cpuid2 *cpuid)
{
    guint address_bits = MIN(find_word(cpuid, ADDRESS_SIZES_LEAF, 0, IN(eax)) & 0xff, 63);
    GString *text = g_string_new(NULL);

    /* The width of an address comes first, as a mask: a wider one then includes a narrower. */
    g_string_printf(text, "%" G_GINT64_MODIFIER "x", (G_GUINT64_CONSTANT(1) << address_bits) - 1);
    for (gsize i = 0; i < G_N_ELEMENTS(words); i++)
        g_string_append_printf(text, " %x",
                               find_word(cpuid, words[i].leaf, words[i].subleaf, words[i].offset) &
                                   ~words[i].ignored);
    return g_string_free(text, FALSE);
}

char *croft_features_ask_kvm(int kvm, GError **error)
{
    g_autofree struct kvm_cpuid2 *cpuid =
        g_malloc0(sizeof *cpuid + CPUID_ENTRIES_MAX * sizeof cpuid->entries[0]);

    cpuid->nent = CPUID_ENTRIES_MAX;
    if (ioctl(kvm, KVM_GET_SUPPORTED_CPUID, cpuid) == 0)
        return croft_features_from_cpuid(cpuid);
    croft_fail_errno(error, "KVM does not describe the processor");
    return NULL;
}

gboolean croft_features_include(const char *offered, const char *needed)
{
    for (char *offered_end, *needed_end; *needed != '\0';
         offered = offered_end, needed = needed_end) {
        guint64 has = g_ascii_strtoull(offered, &offered_end, 16);
        guint64 needs = g_ascii_strtoull(needed, &needed_end, 16);

        if (needed_end == needed || (needs & ~has) != 0)
            return FALSE;
    }
    return TRUE;
}

static char *path_of(const char *fingerprint)
{
    /* An imported snapshot can name any fingerprint. */
    g_autofree char *name = g_uri_escape_string(fingerprint, NULL, FALSE);

    return croft_path(CROFT_STATE_DIR "/records/features-1-%s", name);
}

void croft_features_remember(const char *fingerprint, const char *features)
{
    g_autofree char *path = path_of(fingerprint);
    g_autoptr(GError) error = NULL;

    if (!g_file_test(path, G_FILE_TEST_EXISTS) &&
        !g_file_set_contents_full(path, features, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &error))
        g_message("The processor's features were not noted: %s", error->message);
}

char *croft_features_recall(const char *fingerprint)
{
    g_autofree char *path = path_of(fingerprint);
    char *features = NULL;

    return g_file_get_contents(path, &features, NULL, NULL) ? features : NULL;
}
