package pgwire

import "syscall"

func yieldProcessor() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

// muteSocket keeps small arrivals from waking Go's network poller, whose thread would take the client's processor.
// A read that does not block still gets them.
func muteSocket(descriptor uintptr, mute bool) error {
	lowWater := 1
	if mute {
		lowWater = 32 << 10
	}
	return syscall.SetsockoptInt(int(descriptor), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, lowWater)
}
