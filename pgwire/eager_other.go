//go:build !linux

package pgwire

import "runtime"

func yieldProcessor() { runtime.Gosched() }

func muteSocket(uintptr, bool) error { return nil }
