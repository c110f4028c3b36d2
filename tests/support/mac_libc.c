/* Apple's calls as its manual pages describe them, carried out by Linux. See as_mac.py. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ENOATTR 93
#define IN_USER(name) char full[300]; snprintf(full, sizeof full, "user.%s", name)

static int fail(int number) { errno = number; return -1; }
static long found(long result) { return result < 0 && errno == ENODATA ? fail(ENOATTR) : result; }

int renameatx_np(int from, const char *old, int to, const char *new, unsigned flags) {
    if (flags != 2 && flags != 4) return fail(EINVAL);
    int wanted = flags == 2 ? RENAME_EXCHANGE : RENAME_NOREPLACE;
    if (!syscall(SYS_renameat2, from, old, to, new, wanted)) return 0;
    return fail(errno == EINVAL ? ENOTSUP : errno);
}

int fsync_volume_np(int fd, int flags) { return flags & ~3 ? EINVAL : fsync(fd) ? errno : 0; }

int sysctlbyname(const char *name, char *old, size_t *size, void *new, size_t new_size) {
    if (!strcmp(name, "hw.tbfrequency") && *size == 8 && !new) {
        *(uint64_t *)old = 24000000;
        return 0;
    }
    if (strcmp(name, "kern.bootsessionuuid") || new || new_size) return fail(ENOENT);
    if (*size < 37) return fail(ENOMEM);
    strcpy(old, "0B6F3C1E-5A7D-4E29-9C44-81D2F0A6B357");
    *size = 37;
    return 0;
}

/* macOS gives every file that a program makes an attribute of its own. */
ssize_t flistxattr(int fd, char *names, size_t size, int options) {
    char real[4096], all[4200] = "com.apple.provenance";
    size_t used = strlen(all) + 1;
    long length = syscall(SYS_flistxattr, fd, real, sizeof real);
    if (length < 0) return -1;
    for (char *name = real; name < real + length; name += strlen(name) + 1)
        if (!strncmp(name, "user.", 5)) used = stpcpy(all + used, name + 5) - all + 1;
    if (names && used > size) return fail(ERANGE);
    if (names) memcpy(names, all, used);
    return options ? fail(EINVAL) : (ssize_t)used;
}

ssize_t fgetxattr(int fd, const char *name, void *value, size_t size, uint32_t at, int options) {
    IN_USER(name);
    if (!strcmp(name, "com.apple.provenance")) return 0;
    return at || options ? fail(EINVAL) : found(syscall(SYS_fgetxattr, fd, full, value, size));
}

int fsetxattr(int fd, const char *name, const void *value, size_t size, uint32_t at, int options) {
    IN_USER(name);
    return at || options ? fail(EINVAL) : syscall(SYS_fsetxattr, fd, full, value, size, 0);
}

int fremovexattr(int fd, const char *name, int options) {
    IN_USER(name);
    return options ? fail(EINVAL) : found(syscall(SYS_fremovexattr, fd, full));
}

int fclonefileat(int source, int folder, const char *name, uint32_t flags) {
    struct stat from, to;
    char names[4096], value[4096];
    off_t at = 0;
    if (flags & ~15) return fail(EINVAL);
    if (fstat(source, &from) || fstat(folder, &to)) return -1;
    if (from.st_dev != to.st_dev) return fail(EXDEV);
    int clone = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (clone < 0) return -1;
    while (sendfile(clone, source, &at, 1 << 30) > 0) continue;
    long length = syscall(SYS_flistxattr, source, names, sizeof names);
    for (char *each = names; each < names + length; each += strlen(each) + 1) {
        long size = syscall(SYS_fgetxattr, source, each, value, sizeof value);
        syscall(SYS_fsetxattr, clone, each, value, size, 0);
    }
    fchmod(clone, from.st_mode & 0777);
    return close(clone);
}

struct mac_statfs {
    uint32_t bsize;
    int32_t iosize;
    uint64_t blocks, bfree, bavail, files, ffree;
    int32_t fsid[2];
    uint32_t owner, type, flags, subtype;
    char kind[16], point[1024], source[1024];
    uint32_t more_flags, reserved[7];
};

int getfsstat(struct mac_statfs *table, int size, int flags) {
    static const struct mac_statfs mounts[] = {
        {.kind = "apfs", .point = "/", .source = "/dev/disk3s1s1"},
        {.kind = "smbfs", .point = "/Volumes/Team files", .source = "//ada@server/files"},
    };
    if (flags != 2 || (table && size != sizeof mounts)) return fail(EINVAL);
    if (table) memcpy(table, mounts, sizeof mounts);
    return 2;
}
