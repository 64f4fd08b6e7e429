//go:build !linux

package store

func stampsFolders(string) bool { return false }

func startWriteback(uintptr, int64, int64) {}

func punchHole(uintptr, int64, int64) {}
