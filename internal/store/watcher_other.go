//go:build !linux

package store

// watcher watches nothing here.
type watcher struct{}

func newWatcher() *watcher { return nil }

func (*watcher) watch(string) bool { return false }

func (*watcher) mark() uint64 { return 0 }

func (*watcher) isQuietSince(uint64) bool { return false }
