/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/hardware.h"

#include <fcntl.h>
#include <glib/gi18n.h>

#include "common/file.h"
#include "machine/node/processor.h"

/* Names the model in domain-xml.c: change them together. */
#define EMULATED_CPU "qemu64-v2"
#define NESTING_SUFFIX "+nesting"

static struct {
    GMutex lock;
    CroftHardware emulated, kvm;
    const CroftHardware *current;
    const char *virtualization;
    char *fingerprint;
    gboolean allows_nesting;
} detected;

static void set_cpu(CroftHardware *hardware, const char *model, const char *nesting)
{
    g_autofree char *cpu = g_strconcat(model, detected.allows_nesting ? NESTING_SUFFIX : "", NULL);

    hardware->cpu = g_intern_string(cpu);
    hardware->nesting = detected.allows_nesting ? nesting : NULL;
}

static void read_host(void)
{
    g_autofree char *cpuinfo = NULL;
    CroftSettings settings;

    if (g_file_get_contents("/proc/cpuinfo", &cpuinfo, NULL, NULL)) {
        detected.virtualization = croft_cpuinfo_virtualization(cpuinfo);
        detected.fingerprint = croft_cpuinfo_fingerprint(cpuinfo);
    }
    detected.allows_nesting = croft_settings_load(&settings, NULL) && settings.allow_nesting;
    detected.emulated = (CroftHardware){
        .accelerator = "tcg",
        .no_kvm_reason = detected.virtualization != NULL
                             ? _("/dev/kvm cannot be opened")
                             : _("the processor shows neither vmx nor svm"),
    };
    /* The emulator has svm whatever the host's processor is. */
    set_cpu(&detected.emulated, EMULATED_CPU, "svm");
    detected.current = &detected.emulated;
}

static void look_for_kvm(void)
{
    croft_autofd int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    g_autofree char *features = fd >= 0 ? croft_features_ask_kvm(fd, NULL) : NULL;

    if (features == NULL)
        return;
    detected.kvm =
        (CroftHardware){.kvm = TRUE, .accelerator = "kvm", .features = g_intern_string(features)};
    set_cpu(&detected.kvm, detected.fingerprint, detected.virtualization);
    croft_features_remember(detected.kvm.cpu, features);
    detected.current = &detected.kvm;
}

const CroftHardware *croft_hardware(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&detected.lock);

    if (detected.current == NULL)
        read_host();
    /* The flags come first: some hosts have a /dev/kvm without them, on which guests hang. */
    if (!detected.current->kvm && detected.virtualization != NULL)
        look_for_kvm();
    return detected.current;
}

gboolean croft_hardware_check_allowed(CroftHost *host, GError **error)
{
    const CroftHardware *hardware = croft_hardware();

    if (hardware->kvm || host->settings.allow_emulation)
        return TRUE;
    return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("This host has no KVM (%s), and emulation is not a security boundary: turn "
                        "virtualization on, or set AllowEmulation=yes in /etc/croft/croft.conf"),
                      hardware->no_kvm_reason);
}

GVariant *croft_hardware_describe(const CroftHardware *hardware, CroftLayout layout)
{
    GVariantBuilder needs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autofree char *format = g_strdup_printf("%d", layout);

    g_variant_builder_add(&needs, "{ss}", "format", format);
    g_variant_builder_add(&needs, "{ss}", "machineType", CROFT_MACHINE_TYPE);
    g_variant_builder_add(&needs, "{ss}", "accelerator", hardware->accelerator);
    g_variant_builder_add(&needs, "{ss}", "cpu", hardware->cpu);
    if (hardware->features != NULL)
        g_variant_builder_add(&needs, "{ss}", "features", hardware->features);
    return g_variant_ref_sink(g_variant_builder_end(&needs));
}

static const char *get(GVariant *needs, const char *name)
{
    const char *value = "";

    if (needs != NULL)
        g_variant_lookup(needs, name, "&s", &value);
    return value;
}

CroftLayout croft_layout_of(GVariant *needs)
{
    gint64 layout = CROFT_LAYOUT_UNKNOWN;

    g_ascii_string_to_signed(get(needs, "format"), 10, CROFT_LAYOUT_PLAIN, CROFT_LAYOUT_CURRENT,
                             &layout, NULL);
    return (CroftLayout)layout;
}

/* Whether @other begins as @fingerprint does, up to and with the hyphen at @hyphen. */
static gboolean agree_up_to(const char *fingerprint, const char *hyphen, const char *other)
{
    return hyphen != NULL && strncmp(fingerprint, other, hyphen - fingerprint + 1) == 0;
}

static gboolean offers_processor(const CroftHardware *hardware, const char *cpu,
                                 const char *features)
{
    g_autofree char *recalled = features[0] == '\0' ? croft_features_recall(cpu) : NULL;

    if (g_str_has_suffix(cpu, NESTING_SUFFIX) != (hardware->nesting != NULL))
        return FALSE;
    /* Nothing more is known of it than its model. */
    if (features[0] == '\0' && recalled == NULL)
        return agree_up_to(hardware->cpu, strrchr(hardware->cpu, '-'), cpu);
    return agree_up_to(hardware->cpu, strchr(hardware->cpu, '-'), cpu) &&
           croft_features_include(hardware->features, recalled != NULL ? recalled : features);
}

gboolean croft_hardware_meets(const CroftHardware *hardware, GVariant *needs)
{
    return croft_layout_of(needs) != CROFT_LAYOUT_UNKNOWN &&
           g_str_equal(get(needs, "machineType"), CROFT_MACHINE_TYPE) &&
           g_str_equal(get(needs, "accelerator"), hardware->accelerator) &&
           (hardware->kvm ? offers_processor(hardware, get(needs, "cpu"), get(needs, "features"))
                          : g_str_equal(get(needs, "cpu"), hardware->cpu));
}
