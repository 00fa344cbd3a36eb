#include "io/replace.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "io/message.h"

enum { MOST_LINKS = 40, MOST_NAMES = 100 };

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Renaming over a link would replace the link. realpath() will not do, since the file need not exist yet. */
static tide_status follow_links(tide_context *ctx, const char *path, td_replacement *r)
{
    char link[PATH_MAX];
    size_t kept = 0;
    for (int links = 0; links <= MOST_LINKS; links++) {
        if ((size_t)snprintf(r->target + kept, PATH_MAX - kept, "%s", path) >= PATH_MAX - kept)
            return td_refuse_errno(ctx, ENAMETOOLONG);
        ssize_t length = readlink(r->target, link, sizeof link - 1);
        if (length < 0)
            return TIDE_OK;
        link[length] = '\0';
        kept = link[0] == '/' ? 0 : folder_length(r->target);
        path = link;
    }
    return td_refuse_errno(ctx, ELOOP);
}

static td_text descriptor_path(int descriptor)
{
    td_text path;
    (void)snprintf(path.chars, sizeof path.chars, "/proc/self/fd/%d", descriptor);
    return path;
}

/* A file with no name vanishes if the process is killed. Not every system can make one, or name it later. */
static int open_unnamed(const char *folder, mode_t mode)
{
#ifdef O_TMPFILE
    int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0 || access(descriptor_path(descriptor).chars, F_OK) == 0)
        return descriptor;
    close(descriptor);
#endif
    return -1;
}

/* Gives the new file a name that nothing else has, creating the file if there is none yet. */
static tide_status take_name(tide_context *ctx, td_replacement *r, mode_t mode)
{
    int problem = EEXIST;
    for (int attempt = 0; attempt < MOST_NAMES && problem == EEXIST; attempt++) {
        uint64_t tag = td_temporary_tag() + (uint64_t)attempt;
        (void)snprintf(r->temporary, sizeof r->temporary, "%s.tide-%016" PRIx64 ".tmp", r->folder, tag);
        int result;
        if (r->descriptor >= 0)
            result = linkat(AT_FDCWD, descriptor_path(r->descriptor).chars, AT_FDCWD, r->temporary, AT_SYMLINK_FOLLOW);
        else
            result = r->descriptor = open(r->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        if (result >= 0)
            return TIDE_OK;
        problem = errno;
    }
    r->temporary[0] = '\0';
    return td_refuse(ctx, "cannot make a file in its folder: %s", td_errno_text(problem).chars);
}

/* As far as the system allows: only root gives a file away, and some file systems have no permissions. */
static void inherit(int descriptor, const struct stat *old)
{
    bool same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    mode_t mode = old->st_mode & 0777;
    /* What one group was allowed must not pass to another. */
    fchmod(descriptor, same_group ? mode : (mode & 0707) | (mode & 07) << 3);
}

tide_status td_replacement_start(tide_context *ctx, const char *path, td_replacement *r)
{
    /* Asked of the path as given, so that the system's rules on whose links may be followed apply. */
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return td_refuse_errno(ctx, errno);
    if (exists && !S_ISREG(old.st_mode))
        return td_refuse(ctx, "not a regular file");
    /* A rename asks only the folder, but a file that was made read-only is meant to stay. */
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return td_refuse_errno(ctx, errno);

    TD_TRY(follow_links(ctx, path, r));
    int length = (int)folder_length(r->target);
    (void)snprintf(r->folder, sizeof r->folder, "%.*s", length > 0 ? length : 2, length > 0 ? r->target : "./");
    mode_t mode = exists ? 0600 : 0666;
    r->temporary[0] = '\0';
    r->descriptor = open_unnamed(r->folder, mode);
    if (r->descriptor < 0)
        TD_TRY(take_name(ctx, r, mode));
    if (exists)
        inherit(r->descriptor, &old);
    return TIDE_OK;
}

/* So that the rename outlasts a loss of power. It has happened by now, so a failure here is not the save's. */
static void sync_folder(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

tide_status td_replacement_finish(tide_context *ctx, td_replacement *r, tide_status status)
{
    if (status == TIDE_OK && fsync(r->descriptor) != 0 && errno != EINVAL) /* which says that it cannot sync at all */
        status = td_refuse_errno(ctx, errno);
    if (status == TIDE_OK && !r->temporary[0])
        status = take_name(ctx, r, 0);
    if (close(r->descriptor) != 0 && status == TIDE_OK)
        status = td_refuse_errno(ctx, errno);
    if (status == TIDE_OK && rename(r->temporary, r->target) != 0)
        status = td_refuse_errno(ctx, errno);
    if (status == TIDE_OK)
        sync_folder(r->folder);
    else if (r->temporary[0])
        unlink(r->temporary);
    return status;
}
#endif
