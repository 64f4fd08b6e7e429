package store

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// watcher tells whether anything that it watches has changed. The kernel queues an event before the call
// that made the change returns, so asking needs no goroutine and misses nothing. A nil watcher watches nothing.
type watcher struct {
	inotify int
	lock    sync.Mutex
	// round grows before and after events are taken off the queue, under the lock. A mark is thus always even.
	round atomic.Uint64
}

func newWatcher() *watcher {
	inotify, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	w := &watcher{inotify: inotify}
	runtime.AddCleanup(w, func(inotify int) { _ = unix.Close(inotify) }, inotify)
	return w
}

// watch adds a file, or a folder with its files, and reports whether it could.
func (w *watcher) watch(path string) bool {
	const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	if w == nil || !stampsFolders(path) {
		return false
	}
	_, err := unix.InotifyAddWatch(w.inotify, path, changes)
	runtime.KeepAlive(w)
	return err == nil
}

func (w *watcher) hasEvents() bool {
	queued, err := unix.IoctlGetInt(w.inotify, unix.TIOCINQ) // which is FIONREAD
	runtime.KeepAlive(w)
	return queued != 0 || err != nil
}

// mark returns the present moment, for isQuietSince.
func (w *watcher) mark() uint64 {
	if w == nil {
		return 0
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.hasEvents() {
		w.round.Add(1)
		var events [4096]byte
		for err := error(nil); err == nil || errors.Is(err, unix.EINTR); {
			_, err = unix.Read(w.inotify, events[:])
		}
		w.round.Add(1)
	}
	return w.round.Load()
}

func (w *watcher) isQuietSince(mark uint64) bool {
	return w != nil && !w.hasEvents() && w.round.Load() == mark
}
