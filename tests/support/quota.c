/* For LD_PRELOAD: writing to a file whose path holds $OVER_QUOTA fails as it does over a quota.
   A real quota needs root, and a kernel that was built for it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t write(int descriptor, const void *data, size_t size) {
    ssize_t (*real_write)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    const char *full = getenv("OVER_QUOTA");
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (full && readlink(link, path, sizeof path - 1) > 0 && strstr(path, full)) {
        errno = EDQUOT;
        return -1;
    }
    return real_write(descriptor, data, size);
}
