package main

import (
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for 2 MB pages under the heap's first bytes, as Linux gives them unasked on many systems.
// A search touches hundreds of pages, and takes a sixth longer if they are small.
//
// Go has no setting for this. But the advice stays with the addresses of a freed block, which the heap then grows into.
func preferHugePages(bytes int64) {
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) != nil {
		return
	}
	size := int(min(uint64(bytes), machine.Totalram*uint64(machine.Unit)/2))
	// The runtime would end the process where this only fails.
	trial, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil || unix.Munmap(trial) != nil {
		return
	}
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // small pages do as well, if slower
	debug.FreeOSMemory()
}
