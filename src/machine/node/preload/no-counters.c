/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Preloaded into QEMU, whose pmu=off only hides performance counters from CPUID. A guest on AMD
 * needs no such word to use four of them, so KVM itself is told to offer none.
 */
#include <linux/kvm.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, ...)
{
    va_list args;

    va_start(args, request);
    long result = syscall(SYS_ioctl, fd, request, va_arg(args, void *));
    va_end(args);

    /* KVM refuses this where it has no counters to offer. */
    if (request == KVM_CREATE_VM && result >= 0 && getenv("CROFT_NO_COUNTERS") != NULL)
        syscall(SYS_ioctl, result, KVM_ENABLE_CAP,
                &(struct kvm_enable_cap){KVM_CAP_PMU_CAPABILITY, .args = {KVM_PMU_CAP_DISABLE}});
    return (int)result;
}
