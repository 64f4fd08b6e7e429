package store

import "golang.org/x/sys/unix"

// stampsFolders reports whether path is on a file system that stamps every change to a folder with
// this machine's clock. Network and FUSE mounts promise neither.
func stampsFolders(path string) bool {
	const zfsMagic = 0x2fc12fc1
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil {
		return false
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}

// startWriteback asks the kernel to write a span now, so that the final sync has little left to do.
func startWriteback(fd uintptr, offset, size int64) {
	_ = unix.SyncFileRange(int(fd), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

func punchHole(fd uintptr, offset, size int64) {
	_ = unix.Fallocate(int(fd), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}
